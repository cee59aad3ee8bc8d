"""--hist, --latency and --interval, and what a terminal shows of them."""

import fcntl
import math
import os
import random
import re
import struct
import termios

import harness
from answers import CLOCK_ERROR, Session
from behaviour import Behaviour, only
from test_trace_cli import COUNT_MAX_KEYS, HOSTILE, OWN_FAILURE, Case, of, talker

START, DONE = "test:job__start(id=arg0)", "test:job__done"
WORK = 200_000  # nanoseconds that descend() spins for
UNITS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


class Histograms(Case):
    def hist(self, cast, code, values, *words, **options):
        return self.trace(*words, "--lossless", "--hist", "v", f"test:text(v={cast}(*arg0))",
                          *self.saying(struct.pack("=" + code, v) for v in values), **options)

    def check(self, cast, code, values):
        row, = of(harness.json_lines(self.hist(cast, code, values, "--json").stdout), "hist")
        ordered = sorted(values)
        self.assertEqual((row["count"], row["min"], row["max"], row["args"]),
                         (len(values), ordered[0], ordered[-1], {}))
        self.assertAlmostEqual(row["sum"], sum(values),
                               delta=1e-9 * sum(map(abs, values)) if code == "d" else 0)
        for percent in (50, 90, 99):
            truth = ordered[-(-len(values) * percent // 100) - 1]
            self.assertAlmostEqual(row[f"p{percent}"], truth, delta=abs(truth) * 0.02)
        self.assertEqual([b["count"] for b in row["buckets"]],
                         [sum(b["low"] <= v < b["high"] for v in values) for b in row["buckets"]])
        self.assertEqual(sum(b["count"] for b in row["buckets"]), len(values))

    def test_statistics_match_a_sorted_list(self):
        chance = random.Random(3)
        edges = [2**power + step for power in range(63) for step in (-1, 0, 1)]
        for name, case in {
            "three": ("u64", "Q", [9, 1, 2]),
            "one bin": ("u64", "Q", [1 << 20] * 60 + [(1 << 20) + 32767] * 40),
            "skewed": ("u64", "Q", [int(chance.lognormvariate(12, 3)) for _ in range(2000)]),
            "unsigned": ("u64", "Q", edges + [2**64 - 1] * 5),
            "signed": ("i64", "q", edges + [-v for v in edges] * 3 + [-2**63]),
            "floats": ("f64", "d", [0.0, -0.0, 5e-324, -0.5, 1e300] +
                       [chance.gauss(0, 1e-3) for _ in range(1000)]),
        }.items():
            with self.subTest(name):
                self.check(*case)

    def test_as_text(self):
        done = self.hist("u64", "Q", [0, 1024, 1500, 2047, 1024, 5000], env={"LC_ALL": "C"})
        self.assertEqual(done.stdout.split("\n"), [
            "COUNT  TOTAL  MIN   P50   P90   P99   MAX  PROBE      FIELDS",
            "    6  10595    0  1024  5000  5000  5000  test:text",
            "",
            "     0 ..    1  1  " + "#" * 10,
            "     1 ..   1K  0",
            "    1K ..   2K  4  " + "#" * 40,
            "    2K ..   4K  0",
            "    4K ..   8K  1  " + "#" * 10,
            ""])

    def test_keyed_by_the_other_listed_fields(self):
        command = ["--", talker(), "ticks", 10, 3]
        rows = of(self.records("--hist", "i", "test:tick(i=arg0, m=arg1)", *command), "hist")
        self.assertEqual([(row["args"], row["sum"]) for row in rows],
                         [({"m": m}, sum(range(m, 10, 3))) for m in range(3)])
        rows = of(self.records("--hist", "arg0", "test:tick", *command), "hist")
        self.assertEqual([(row["args"], row["sum"]) for row in rows], [({}, 45)])
        done = self.trace("--top", 1, "test:tick(m=arg1)", *command)
        self.assertEqual(done.stdout.splitlines()[1:], ["    4  test:tick  m=0", "(2 more rows)"])

    def test_what_is_no_number_is_skipped_and_told(self):
        done = self.hist("f64", "d", [1.0, math.nan, math.inf], "--json")
        *_, row, summary = harness.json_lines(done.stdout)
        self.assertEqual((row["count"], summary["skipped"]), (1, 2))
        self.assertIn("not finite", done.stderr)
        done = self.trace("--hist", "sise", "test:tick(size=arg0)", "--", talker(), "ticks", 3, 1,
                          status=OWN_FAILURE)
        self.assertIn("no such field (it has size)", done.stderr)

    def test_keys_cannot_steer_the_terminal(self):
        done = self.trace("-v", "--hist", "n", "test:text(s=str(arg0), n=arg1)",
                          *self.saying(HOSTILE))
        self.assert_harmless(done.stdout)
        self.assertEqual(done.stdout.count("test:text"), 2 * len(set(HOSTILE)))

    def test_keys_beyond_the_limit_are_measured_together(self):
        count = COUNT_MAX_KEYS + 25
        done = self.trace("--json", "--top", 1, "--lossless", "-b", "jump", "--hist", "v",
                          "test:tick(k=arg0, v=arg0)", "--", talker(), "ticks", count, 1)
        row, = of(harness.json_lines(done.stdout), "hist")
        self.assertEqual((row["overflow"], row["min"], row["max"]),
                         (True, count - row["count"], count - 1))
        self.assertIn(f"{row['count']} hits were counted by probe alone", done.stderr)


class Latency(Behaviour):
    def session(self, *words):
        return Session(self, "-b", self.backend, "--json", "--latency", *words).armed()

    def rows(self, session, unmatched):
        records = harness.json_lines(session.finish())
        if unmatched is not None:
            self.assertEqual(records[-1]["unmatched"], unmatched)
        sums = [row["sum"] for row in of(records, "hist")]
        self.assertEqual(sums, sorted(sums, reverse=True))
        return {row["args"]["id"]: row for row in of(records, "hist")}

    def check_jobs(self, session, ids, unmatched):
        rows = self.rows(session, unmatched)
        self.assertEqual({id: row["count"] for id, row in rows.items()}, dict.fromkeys(ids, 1))
        for id in ids:
            session.assert_between(rows[id]["sum"], f"start {id}", f"done {id}")

    def test_recursion_strays_threads_and_forks(self):
        session = self.session(START, DONE).do(
            "done 9", "start 1", "start 2", "start 3", "done 3", "done-in-thread 2",
            "done-in-child 2", "done 2", "done 1", "start 4", "start 5", "done 5")
        self.check_jobs(session, [1, 2, 3, 5], unmatched=4)

    def test_a_shared_field_skips_nested_starts_that_never_end(self):
        session = self.session(START, DONE + "(id=arg0)").do(
            "start 1", "start 2", "start 3", "done 7", "done 1")
        self.check_jobs(session, [1], unmatched=3)
        self.assertIn("same value of 'id'", session.tracer.stderr)

    @only("jump", "ptrace")
    def test_nothing_is_paired_across_a_loss(self):
        session = self.session("--buffer", "4K", START, DONE).do("start 1")
        session.do_unread("burst 300", "done 1", "start 2")
        session.tracer.out.expect('"type":"lost"')
        rows = self.rows(session.do("done 2", "start 3", "done 3"), None)
        self.assertEqual(set(rows), {0, 3})
        self.assertLess(rows[0]["count"], 300)
        before, after = session.times["burst 300"]
        self.assertLessEqual(rows[0]["max"], after - before + CLOCK_ERROR)
        session.assert_between(rows[3]["sum"], "start 3", "done 3")

    def test_a_function_with_recursion_and_longjmp(self):
        session = self.session("uprobe:descend(id=arg0)").do("escape 5", "descend 3")
        rows = self.rows(session, unmatched=6)
        self.assertEqual([(id, row["count"]) for id, row in rows.items()],
                         [(3, 1), (2, 1), (1, 1), (0, 1)])
        session.assert_between(rows[3]["sum"], "descend 3", "descend 3")
        for id, row in rows.items():
            self.assertGreater(row["sum"], (id + 1) * WORK - CLOCK_ERROR)

    def test_a_filtered_call_does_not_end_one_that_escaped(self):
        session = self.session("uprobe:descend(id=arg1) if arg1 == 1").do("escape 0", "descend 0")
        self.assertEqual(self.rows(session, unmatched=1), {})

    def test_several_pairs_keep_apart(self):
        session = self.session(START, DONE, "uprobe:leaf(id=arg0)", "uretprobe:leaf")
        rows = self.rows(session.do("start 1", "outer 10", "done 1"), unmatched=0)
        self.assertEqual({id: (row["probe"], row["index"]) for id, row in rows.items()}, {
            1: ("test:job__start", 0), 10: ("uprobe:leaf", 2), 20: ("uprobe:leaf", 2)})


class Reading(Case):
    def test_times_have_units_and_lie_in_their_bars(self):
        session = Session(self, "--latency", START, DONE).armed().do("start 1", "done 1")
        _, row, _, bar = session.finish().splitlines()
        time, *others = [float(n) * UNITS[u] for n, u in re.findall(r"([\d.]+) ([num]?s)\b", row)]
        self.assertEqual(others, [time] * 5)
        start, end = session.times["start 1"], session.times["done 1"]
        self.assertTrue(0.99 * (end[0] - start[1]) - CLOCK_ERROR < time <
                        1.01 * (end[1] - start[0]) + CLOCK_ERROR, row)
        low, high = [int(n) * UNITS[u] for n, u in re.findall(r"([125]0*) ([num]?s)\b", bar)]
        self.assertTrue(low <= time <= high <= 2.5 * low, bar)
        self.assertIn("2 hits, 0 lost, 0 unmatched", session.tracer.stderr)

    def test_each_interval_has_its_own_rows(self):
        session = Session(self, "--json", "--interval", "0.02", START).armed()
        for id in (1, 1, 2):
            session.do(f"start {id}")
            session.tracer.out.expect(rf'"id":{id}}},"count":1}}')
        records = harness.json_lines(session.finish())
        self.assertEqual([row["args"]["id"] for row in of(records, "count")], [1, 1, 2])
        intervals = of(records, "interval")
        self.assertEqual([i["start"] for i in intervals[1:]], [i["time"] for i in intervals[:-1]])

    def test_a_span_may_cross_intervals(self):
        session = Session(self, "--json", "--interval", "0.02", "--latency", START, DONE).armed()
        begun = session.do("start 1").times["start 1"][1]
        while int(session.tracer.out.expect(r'"interval","start":(\d+),')[1]) < begun:
            pass
        row, = of(harness.json_lines(session.do("done 1").finish()), "hist")
        session.assert_between(row["sum"], "start 1", "done 1")


class Terminal(Case):
    HEIGHT = 10

    def session(self, *words, **environment):
        master, slave = os.openpty()
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", self.HEIGHT, 80, 0, 0))
        session = Session(self, *words, stdout=slave, stderr=slave, env=environment)
        os.close(slave)
        session.tracer.out = session.tracer.err = harness.Stream(os.fdopen(master, "rb", 0))
        return session.armed()

    @staticmethod
    def screen(output):
        """The lines that stay, on a terminal that knows just the codes that are expected."""
        lines, row, column = [""], 0, 0
        for count, code, text in re.findall(r"(?s)\x1b\[\??(\d*)([AJKmhl])|(.)", output):
            if code == "A":
                row -= int(count)
            elif code in ("J", "K"):
                lines[row:None if code == "J" else row + 1] = [lines[row][:column]]
            elif text == "\r":
                column = 0
            elif text == "\n":
                row += 1
                lines += [""] * (row + 1 - len(lines))
            elif text:
                lines[row] = lines[row][:column] + text + lines[row][column + 1:]
                column += 1
        return lines

    def test_colour_unless_it_is_declined(self):
        for words, environment, coloured in [
            ([], {}, True), (["--tree"], {"NO_COLOR": ""}, True), ([], {"NO_COLOR": "1"}, False),
            ([], {"TERM": "dumb"}, False), (["--json"], {}, False),
            (["--format", "perfetto", "--stack"], {}, False),
        ]:
            with self.subTest(words=words, environment=environment):
                output = self.session(*words, START, **environment).do("start 1").finish()
                self.assertIn("test:job__start", output)
                self.assertEqual(bool(re.search(r"\x1b|\\u001b", output)), coloured)

    def test_the_status_line_leaves_nothing_behind(self):
        session = self.session("--count", START).do("start 1", "start 1")
        session.tracer.err.expect(r"sdt-trace: \d+ s, 2 hits, 0 lost, 1 row")
        self.assertEqual(self.screen(session.finish())[1:], [
            "COUNT  PROBE            FIELDS", "    2  test:job__start  id=1",
            "sdt-trace: 2 hits, 0 lost", ""])

    def test_the_view_fits_refreshes_and_ends_with_the_whole_run(self):
        session = self.session("--interval", "0.05", START)
        session.do(*(f"start {id}" for id in range(30))).tracer.out.expect("30 hits")
        session.do("start 7").tracer.out.expect("31 hits")
        output = session.finish()
        view = self.screen(output[:output.index("\x1b[?7h", output.index("31 hits"))])
        self.assertRegex("\n".join(view[1:]), r"\Asdt-trace: \d+ s, 31 hits, 0 lost\n[\d.]+ s to "
                         r"[\d.]+ s\nCOUNT  test:job__start\n    1  id=7\n\Z")
        self.assertLess(max(map(int, re.findall(r"\x1b\[(\d+)A", output))), self.HEIGHT)
        self.assertEqual([line.split() for line in self.screen(output)[2:-2]],
                         [[str(1 + (id == 7)), "test:job__start", f"id={id}"]
                          for id in sorted(range(30), key=lambda id: id != 7)])
