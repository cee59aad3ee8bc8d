"""Stacks, folded stacks, call trees and timelines."""

import collections
import decimal
import json
import re

import harness
from answers import Session, spans, thrower
from test_trace_cli import HOSTILE, TEXT, Case, of

THROW = "libstdcxx:throw(type=str(*(arg1 + 8)))"
JOBS = ["test:job__start(id=arg0)", "test:job__done(id=arg0)"]
CALLS = ["uprobe:outer(arg0)", "uprobe:hand_over(arg0)", "uprobe:leaf(arg0)"]


class Stacks(Case):
    def test_text_and_json_name_the_callers_and_their_lines(self):
        source = (harness.SOURCE / "tests/workloads/throw.cc").read_text().split("\n")
        lines = [1 + next(i for i, line in enumerate(source) if code in line)
                 for code in ("void parse(", "void load(", "try { load(")]
        self.trace("--json", "-o", "out", "--stack", "-n", 1, THROW, "--", thrower())
        hit, = of(harness.json_lines((self.dir / "out").read_text()), "hit")
        self.assertEqual([re.match(r"\w+", frame["symbol"])[0] for frame in hit["stack"][:4]],
                         ["__cxa_throw", "parse", "load", "main"])
        self.assertEqual([frame["line"] for frame in hit["stack"][1:4]], lines)
        self.assertNotIn("stack_cut", hit)
        self.assertRegex(self.trace("--stack", "-n", 1, THROW, "--", thrower()).stdout,
                         r"\n +parse.* at throw.cc:{}\n +load\(int\) at throw.cc:{}\n"
                         r" +main at throw.cc:{}\n".format(*lines))

    def test_processes_share_keys_wherever_they_are_loaded(self):
        self.trace("--json", "-o", "out", "--count", "--stack", THROW + ' if type != "i"', "--",
                   "sh", "-c", f"{thrower()}; {thrower()}")
        rows = of(harness.json_lines((self.dir / "out").read_text()), "count")
        self.assertEqual([(row["count"], row["stack"][0]["symbol"]) for row in rows],
                         [(2 * count, "__cxa_throw") for count in (7, 5, 3)])

    def test_a_cut_is_marked(self):
        for words, mark in [(["--json"], '"stack_cut":true'), ([], r"\n +\(cut\)\n"),
                            (["--format", "folded"], r"^\[cut\];(descend;)+\S+ 1\n")]:
            session = Session(self, *words, "--stack-size", 256, "uprobe:descend(arg0) if arg0 == 0")
            self.assertRegex(session.armed().do("descend 40").finish(), mark)


class Folded(Case):
    def test_a_line_for_each_path_with_its_weight(self):
        session = Session(self, "--format", "folded", "uprobe:descend").armed()
        lines = session.do("descend 1", "descend 0").finish().splitlines()
        self.assertEqual([re.sub(r"^_start;.*;main;serve;(obey;)?", "", line) for line in lines],
                         ["return_from;descend 2", "return_from;descend;descend 1"])

    def test_calls_from_two_places_in_a_function_are_one_line(self):
        session = Session(self, "--format", "folded", "--hist", "v", "uprobe:leaf(v=arg0)").armed()
        self.assertRegex(session.do("outer 10").finish(), r"\A[^\n]*;outer;leaf 30\n\Z")

    def test_a_targets_strings_make_neither_frames_nor_lines(self):
        texts = HOSTILE + [b"a;b 12", b";"]
        done = self.trace("--format", "folded", TEXT, *self.saying(texts))
        self.assert_harmless(done.stdout)
        lines = done.stdout.split("\n")[:-1]
        self.assertEqual(len({line.count(";") for line in lines}), 1)
        self.assertEqual(sum(int(line.rsplit(" ", 1)[1]) for line in lines), len(texts))


class Tree(Case):
    def calls(self, output):
        """The CALL column, and whether there is a duration."""
        header, *lines = output.splitlines()
        column = header.index("CALL")
        return [(line[column:], line[column - 3] == "s") for line in lines if "(exit)" not in line]

    def test_calls_tail_calls_and_markers(self):
        session = Session(self, "--tree", *CALLS, *JOBS).armed()
        session.do_unread("start 1", "outer 5", "done 1")
        self.assertEqual(self.calls(session.finish()), [
            ("test:job(id=1) {", False),
            ("  outer(arg0=5) {", False),
            ("    leaf(arg0=5) -> retval=6", True),
            ("    hand_over(arg0=5) {", False),
            ("      leaf(arg0=10) -> retval=11", True),
            ("    } hand_over -> retval=11", True),
            ("  } outer -> retval=17", True),
            ("} test:job", True)])

    def test_a_longjmp_does_not_indent_what_follows(self):
        session = Session(self, "--tree", "uprobe:descend(arg0)").armed()
        self.assertEqual(self.calls(session.do_unread("escape 1", "descend 0").finish()), [
            ("descend(arg0=1) {", False),
            ("  descend(arg0=0) (no end seen)", False),
            ("} descend (no end seen)", False),
            ("descend(arg0=0) -> retval=0", True)])

    def test_a_span_that_lasts_is_shown_before_it_ends(self):
        session = Session(self, "--tree", *JOBS).armed().do("start 1")
        session.tracer.out.expect(r"test:job\(id=1\) \{\n")
        self.assertEqual(self.calls(session.finish())[1:], [("} test:job (no end seen)", False)])


class Timeline(Case):
    def events(self, text):
        """Checks that slices are balanced, and gives each B its `path` and its `end`."""
        events = json.loads(text, parse_float=decimal.Decimal)["traceEvents"]
        stacks, latest = collections.defaultdict(list), {}
        for event in events:
            stack = stacks[event["pid"], event["tid"]]
            if event["ph"] in "BE":
                self.assertGreaterEqual(event["ts"], latest.get(event["tid"], 0))
                latest[event["tid"]] = event["ts"]
            if event["ph"] == "B":
                stack.append(event)
                event["path"] = " ".join(each["name"] for each in stack)
            elif event["ph"] == "E":
                self.assertEqual(stack[-1]["name"], event["name"])
                stack.pop()["end"] = event
        self.assertFalse(any(stacks.values()))
        return events

    def test_exceptions_leave_slices_balanced_and_in_place(self):
        names = ["main", "load", "parse", "verify", "check", "lookup", "again"]
        self.trace("--format", "perfetto", "-o", "out", *(f"uprobe:throw:{n}" for n in names),
                   "--", thrower())
        slices = [e for e in self.events((self.dir / "out").read_text()) if e["ph"] == "B"]
        self.assertEqual(collections.Counter(e["path"] for e in slices), {
            "main": 1, "main load": 7, "main load parse": 7, "verify": 5, "verify check": 5,
            "main lookup": 3, "main again": 2})
        self.assertEqual([e["name"] for e in slices if "unfinished" not in e["end"]["args"]],
                         ["main"])

    def test_a_loss_leaves_slices_balanced(self):
        session = Session(self, "-b", "jump", "--format", "perfetto", "--buffer", "4K",
                          "uprobe:descend()", "uprobe:leaf()").armed()
        session.do_unread("descend 200")
        session.tracer.out.expect(r"\(lost\)")
        slices = [e for e in self.events(session.do("burst 1").finish()) if e["ph"] == "B"]
        self.assertIn("unfinished", slices[0]["end"]["args"])
        self.assertEqual(slices[-1]["path"], "leaf")

    def test_markers_durations_and_thread_names(self):
        session = Session(self, "--format", "perfetto", *JOBS).armed()
        session.target.send("thread")
        session.target.out.expect("ready\n")
        session.do("start 1", "start 2", "done 1").tracer.out.expect('"ph":"X"')
        events = self.events(session.finish())
        job, = [e for e in events if e["ph"] == "X"]
        self.assertEqual((job["name"], job["args"]), ("test:job", {"id": 1}))
        session.assert_between(job["dur"] * 1000, "start 1", "done 1")
        self.assertEqual([e["args"] for e in events if e["ph"] == "i" and e["name"] == "test:job"],
                         [{"id": 2, "unfinished": True}])
        self.assertEqual({(e["name"], e["tid"], e["args"]["name"]) for e in events if e["ph"] == "M"},
                         {("process_name", job["pid"], spans().name),
                          ("thread_name", job["pid"], spans().name),
                          ("thread_name", job["tid"], 'a "worker"')})

    def test_any_strings_and_no_hits_at_all_are_valid(self):
        done = self.trace("--format", "perfetto", "--stack", TEXT, *self.saying(HOSTILE))
        self.assert_harmless(done.stdout)
        self.assertEqual([e["args"]["s"] for e in self.events(done.stdout) if e.get("cat") == "hit"],
                         [text.decode(errors="replace") for text in HOSTILE])
        done = self.trace("--format", "perfetto", "-d", "0.01", TEXT, "-p", self.running_talker().pid)
        self.assertEqual(self.events(done.stdout), [])
