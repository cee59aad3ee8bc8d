"""--slower, --match, --by, --outstanding, --under, --depth and --sample, for calls and pairs."""

import json
import re
import signal

import answers
import harness
from answers import Session, callers, of
from behaviour import OWN_FAILURE, Behaviour

JOB = ["test:job__start(id=arg0)", "test:job__done(id=arg0)"]
SLOW = 40  # milliseconds
SLOWER = ["--slower", f"{SLOW}ms"]


def calls_of(text):
    """The lines of a tree without their columns, but with their indentation."""
    return [line[41:] for line in text.splitlines()[1:] if "(exit)" not in line]


class Slower(harness.Case):
    def check(self, session, spans, lines):
        """Those that the target has timed as slow are there, and no fast one is."""
        for span in spans:
            self.assertGreaterEqual(span["duration"], SLOW * 1_000_000)
            session.assert_between(span["duration"], *lines[span["args"]["id"]])
        self.assertLessEqual({1, 3}, {span["args"]["id"] for span in spans})

    def test_pairs_come_with_both_ends_and_the_stack(self):
        session = Session(self, "--json", *SLOWER, "--stack", JOB[0],
                          "test:job__done(id=arg0, twice=arg0 * 2)").armed()
        session.do("start 1", "start 2", "done 2", "start 3", f"nap {SLOW}", "done-in-call 1")
        first = json.loads(session.tracer.out.expect(r'^.*"id":1.*\n')[0])
        self.assertEqual((first["type"], first["probe"], first["end_probe"], first["end_args"]),
                         ("span", "test:job__start", "test:job__done", {"id": 1, "twice": 2}))
        self.assertIn("main", callers(first))
        self.assertTrue(session.times["start 1"][0] - answers.CLOCK_ERROR <= first["time"]
                        <= session.times["start 1"][1] + answers.CLOCK_ERROR)
        self.check(session, of(session.do("done 3").records(), "span"),
                   {1: ("start 1", "done-in-call 1"), 2: ("start 2", "done 2"),
                    3: ("start 3", "done 3")})

    def test_calls_in_text_with_a_table_after_them(self):
        session = Session(self, *SLOWER, "--latency", "uprobe:libc:usleep(us=u32(arg0))").armed()
        text = session.do("nap 0", f"nap {SLOW}").finish()
        self.assertRegex(text, r"TID  DURATION  PROBE +FIELDS\n(.*us=0.*\n)?"
                               rf".* [\d.]+ m?s  uprobe:usleep +us={SLOW}000 → retval=0\n\nCOUNT")

    def test_a_limit_counts_spans(self):
        session = Session(self, "--json", "--slower", "0", "-n", 2, *JOB).armed()
        records = session.do("burst 10").records()
        self.assertEqual((len(of(records, "span")), records[-1]["hits"]), (2, 4))

    def test_intervals_have_the_slow_ones(self):
        session = Session(self, "--json", *SLOWER, "--interval", "0.02", *JOB).armed()
        records = session.do("burst 50", "start 1", f"nap {SLOW}", "done 1").records()
        self.assertEqual(sum(row["count"] for row in of(records, "hist")), len(of(records, "span")))
        self.assertIn({"id": 1}, [row["args"] for row in of(records, "hist")])

    def test_a_tree_leaves_out_the_short_ones(self):
        session = Session(self, "--tree", "--slower", "1h", "test:*(arg0)", "uprobe:outer").armed()
        self.assertEqual(calls_of(session.do("start 1", "outer 1", "done 1").finish()), [])
        session = Session(self, "--tree", *SLOWER, "test:job__*(id=arg0)", "test:step__begin()",
                          "uprobe:libc:usleep()").armed()
        session.do("start 1", "begin 0", "start 2", f"nap {SLOW}", "done 2", "done 1")
        self.assertEqual(calls_of(session.finish()), [
            "test:job(id=1) {", "  test:step__begin", "  test:job(id=2) {",
            "    usleep() -> retval=0", "  } test:job", "} test:job"])

    def test_a_timeline_shows_a_call_that_hangs(self):
        session = Session(self, "--format", "perfetto", "--slower", "1ms", "test:job__*").armed()
        events = json.loads(session.do("start 1", "nap 2").finish())["traceEvents"]
        self.assertEqual([event["args"] for event in events if event.get("cat") == "test:job"],
                         [{"arg0": 1, "unfinished": True}])


class Keys(harness.Case):
    def test_match_gives_one_histogram_across_threads(self):
        session = Session(self, "--json", "--match", "id", *JOB).armed()
        session.do("start 1", "start 2", "start 3", "done 2", "done-in-thread 1", "done 4")
        *_, row, summary = session.do("done-in-child 3").records()
        self.assertEqual((row["args"], row["count"], summary["unmatched"]), ({}, 2, 3))
        session.assert_between(row["min"], "start 2", "done 2")
        session.assert_between(row["max"], "start 1", "done-in-thread 1")

    def test_a_slow_span_names_the_thread_that_has_ended_it(self):
        session = Session(self, "--json", "--slower", "0", "--match", "id", *JOB).armed()
        here, there = of(session.do("start 1", "start 2", "done 1", "done-in-thread 2").records(),
                         "span")
        self.assertNotIn("end_tid", here)
        self.assertNotEqual(there["end_tid"], there["tid"])

    def test_match_in_a_tree(self):
        session = Session(self, "--tree", "--match", "id", "test:job__*(id=arg0)").armed()
        text = session.do("start 1", "done-in-thread 1").finish()
        self.assertRegex(text, r"[\d.]+ .?s  (} )?test:job\(id=1\)\n")

    def test_by_takes_fields_of_either_end(self):
        session = Session(self, "--json", "--latency", "--by", "odd, $tid", "--match", "id", JOB[0],
                          "test:job__done(id=arg0, odd=arg0 % 2)").armed()
        for job in range(5):
            session.do(f"start {job}", f"done {job}")
        rows = of(session.records(), "hist")
        self.assertCountEqual([(row["args"], row["count"]) for row in rows],
                              [({"odd": odd, "$tid": session.target.pid}, 3 - odd)
                               for odd in (0, 1)])

    def test_by_counts_calls_by_their_results(self):
        session = Session(self, "--json", "--latency", "--by", "retval", "uprobe:leaf()").armed()
        rows = of(session.do("outer 1", "outer 2").records(), "hist")
        self.assertEqual({row["args"]["retval"]: row["count"] for row in rows}, {2: 1, 3: 2, 5: 1})

    def test_by_alone_counts(self):
        session = Session(self, "--json", "--by", "odd", "uprobe:leaf(arg0, odd=arg0 % 2)").armed()
        rows = of(session.do("burst 9").records(), "count")
        self.assertEqual([(row["args"], row["count"]) for row in rows],
                         [({"odd": 0}, 5), ({"odd": 1}, 4)])

    def test_a_field_that_no_probe_has_is_refused_before_the_command_runs(self):
        for words, cause in ((["--by", "di", *JOB], "field 'di'"),
                             (["--match", "di", *JOB], "matched by 'di'"),
                             (["--outstanding", "--sum", "di", *JOB], "field 'di'"),
                             (["--leaks", "--by", "di"], "no field 'di'")):
            done = self.call([harness.tool("sdt-trace"), *words, "--", answers.spans()],
                             OWN_FAILURE)
            self.assertIn(cause, done.stderr)
            self.assertEqual(done.stdout, "")

    def test_one_probe_has_a_stack_and_the_other_none(self):
        session = Session(self, "--json", "--stack-of", JOB[0], JOB[1]).armed()
        start, end = of(session.do("start 1", "done 1").records(), "hit")
        self.assertEqual((start["index"], end["index"], callers(end)), (0, 1, []))
        self.assertIn("main", callers(start))


class Outstanding(harness.Case):
    def test_pairs_with_their_sum_and_age(self):
        session = Session(self, "--json", "--outstanding", "--match", "id", "--sum", "size",
                          "test:job__start(id=arg0, size=arg0 * 10, odd=arg0 % 2)", JOB[1],
                          "--interval", "0.02").armed()
        session.do("start 1", "start 2", "start 3", "start 5", "done-in-thread 3", "nap 1")
        wanted = [({"odd": 1}, 2, 60), ({"odd": 0}, 1, 20)]

        def latest():
            rows, opening = answers.next_report(session.tracer)
            return [(row["args"], row["count"], row["sum"]) for row in rows] == wanted and (
                rows, opening)

        rows, opening = harness.wait_until(latest, "the open spans")
        self.assertLessEqual(rows[0]["oldest"], opening["time"] - session.times["start 1"][0]
                             + answers.CLOCK_ERROR)
        self.assertGreater(rows[0]["oldest"], rows[1]["oldest"])
        records = session.do("done 1", "done 2").records()
        last = records[max(i for i, line in enumerate(records) if line["type"] == "interval"):]
        self.assertEqual([(row["count"], row["sum"]) for row in of(last, "outstanding")], [(1, 50)])

    def test_nothing(self):
        text = Session(self, "--outstanding", *JOB).armed().do("start 1", "done 1").finish()
        self.assertEqual(text, "nothing is outstanding\n")

    def test_a_call_that_an_exception_has_ended_is_not_hung(self):
        program = harness.build("answers/profile.cc", cc="g++", flags=["-g", "-pthread"])
        done = answers.run(self, ["--outstanding", "--calls", "uprobe:p_throw", "uprobe:p_roomy",
                                  "uprobe:p_quit", "uprobe:libc:exit(status=arg0)"],
                           [program, "exception", "thread"])
        self.assertEqual([(row["probe"], row["args"]) for row in of(done.records, "outstanding")],
                         [("uprobe:exit", {"status": 0})])

    def test_a_lost_hit_makes_a_span_unsure(self):
        session = Session(self, "--json", "--outstanding", "--buffer", "4K", *JOB).armed()
        rows = of(session.do("start 7").do_unread("burst 5000", "done 7").records(), "outstanding")
        self.assertIn({"id": 7}, [row["args"] for row in rows])
        self.assertEqual([row["unsure"] for row in rows], [row["count"] for row in rows])


class Locks(Behaviour):
    def watch(self, *words):
        target = self.start([harness.build("answers/locks.c", flags=["-g", "-pthread"])])
        target.out.expect("ready\n")
        tracer = self.attach(["--outstanding", "--stack", "--interval", "0.02", *words], target.pid)
        target.send("go")
        return target, tracer, target.out.line()

    def wait_for(self, tracer, wanted):
        def shown():
            return [(row["args"], row["count"], next(
                name for name in callers(row) if name in ("hoard", "wait_for_lock")))
                for row in answers.next_report(tracer)[0] if {"hoard", "wait_for_lock"} & {
                    *callers(row)}]

        harness.wait_until(lambda: shown() == wanted, f"{wanted}")

    def release(self, target, tracer):
        target.send("go")
        target.out.expect("done\n")
        self.wait_for(tracer, [])
        tracer.kill(signal.SIGINT)
        target.close_input()
        self.assertEqual((target.wait(), tracer.wait()), (0, 0), tracer.stderr)

    def test_hung_calls(self):
        target, tracer, lock = self.watch("uprobe:libc:pthread_mutex_lock(lock=hex(arg0))")
        self.wait_for(tracer, [({"lock": lock}, 2, "wait_for_lock")])
        self.release(target, tracer)

    def test_held_locks(self):
        target, tracer, lock = self.watch(
            "uretprobe:libc:pthread_mutex_lock(lock=hex(entry(arg0)))",
            "uprobe:libc:pthread_mutex_unlock(lock=hex(arg0))")
        self.wait_for(tracer, [({"lock": lock}, 1, "hoard")])
        self.release(target, tracer)


class Selection(harness.Case):
    def test_under_keeps_hits_inside_a_function(self):
        session = Session(self, "--json", "--under", "start_in_call", *JOB).armed()
        hits = of(session.do("start 1", "start-in-call 2", "done 2", "start 3").records(), "hit")
        self.assertEqual([hit["args"] for hit in hits], [{"id": 2}])

    def test_under_goes_by_a_spans_start(self):
        session = Session(self, "--json", "--latency", "--under", "start_in_call", *JOB).armed()
        records = session.do("start 1", "start-in-call 2", "done 2", "done 1").records()
        self.assertEqual([row["args"] for row in of(records, "hist")], [{"id": 2}])
        self.assertEqual(records[-1]["unmatched"], 0)

    def test_under_and_depth_in_a_tree(self):
        probes = ["uprobe:outer()", "uprobe:hand_over()", "uprobe:leaf()"]
        session = Session(self, "--tree", "--under", "hand_over", *probes).armed()
        self.assertEqual(calls_of(session.do("outer 1", "dispatch 1").finish()), [
            "hand_over() {", "  leaf() -> retval=3", "} hand_over -> retval=3"])
        session = Session(self, "--tree", "--depth", 2, *probes).armed()
        self.assertEqual(calls_of(session.do("outer 1").finish()), [
            "outer() {", "  leaf() -> retval=2", "  hand_over() -> retval=3",
            "} outer -> retval=5"])

    def test_under_follows_a_fork(self):
        session = Session(self, "--json", "--under", "fork_in_call", *JOB).armed()
        hits = of(session.do("done-in-child 1", "fork-in-call 2", "done 3").records(), "hit")
        self.assertEqual([hit["args"] for hit in hits], [{"id": 2}])

    def test_under_outlasts_a_loss(self):
        session = Session(self, "--json", "-c", "--buffer", "4K", "--interval", "0.02", "--under",
                          "serve_in_thread", "test:job__start()", "test:step__begin()").armed()
        session.target.send("thread")
        session.target.out.expect("ready\n")
        session.do_unread("burst 5000")
        session.tracer.out.expect('"type":"lost"')
        records = session.do("begin 1").records()
        self.assertEqual(sum(row["count"] for row in of(records, "count")
                             if row["probe"] == "test:step__begin"), 1)

    def test_depth_cuts_the_stacks_of_open_spans(self):
        session = Session(self, "--json", "--outstanding", "--stack", "--depth", 1, *JOB).armed()
        row, = of(session.do("start-in-call 1").records(), "outstanding")
        self.assertEqual((callers(row), row["stack_cut"]), (["start_in_call"], True))

    def test_a_function_that_is_not_there(self):
        session = Session(self, "--under", "outre", *JOB)
        self.assertEqual(session.tracer.wait(), OWN_FAILURE)
        self.assertRegex(session.tracer.stderr, "outre.*outer")

    def test_a_sample_is_even_and_says_so(self):
        """Every second hit would show only one of two values that take turns."""
        probe = "uprobe:leaf(odd=arg0 % 2)"
        for words, kind in ((["-c"], "count"), (["--latency"], "hist"), (["--calls"], "hist")):
            session = Session(self, "--json", "--sample", 2, *words, probe).armed()
            records = session.do("burst 2000").records()
            counts = [row["count"] for row in of(records, kind)]
            self.assertEqual(sum(counts), 1000)
            self.assertAlmostEqual(counts[0], counts[1], delta=200)
            self.assertEqual({line["sample"] for line in of(records, kind) + records[-1:]}, {2})
        for words in ([], ["-c"], ["--tree"], ["--slower", "0"], ["--format", "folded"]):
            text = Session(self, "--sample", 10, *words, probe).armed().do("burst 100").finish()
            self.assertIn("1 in 10", text, words)
        session = Session(self, "--json", "--sample", 10, "--match", "id", *JOB).armed()
        *_, row, summary = session.do("burst 100").records()
        self.assertEqual((row["count"], summary["unmatched"]), (10, 0))


class Losses(harness.Case):
    def lossy(self, *words):
        return Session(self, "--buffer", "4K", *words).armed().do_unread("burst 5000").finish()

    def test_a_table_gives_the_share_that_it_lacks(self):
        *_, row, summary = harness.json_lines(self.lossy("--json", "-c", "test:job__start()"))
        self.assertEqual(row["count"] + summary["lost"], 5000)
        self.assertAlmostEqual(row["lost_share"], summary["lost"] / 5000, places=5)
        text = self.lossy("-c", "test:job__start()")
        count, share, lost = re.search(
            r"(\d+)  test:job__start\n"
            r"\(this table lacks ([\d.]+)% of the hits: (\d+) were lost\)\n", text).groups()
        self.assertEqual(int(count) + int(lost), 5000)
        self.assertAlmostEqual(float(share), int(lost) / 50, delta=0.51)

    def test_the_share_of_calls_counts_their_records(self):
        *_, row, _ = harness.json_lines(self.lossy("--json", "--latency", "uprobe:leaf()"))
        self.assertAlmostEqual(row["lost_share"], 1 - row["count"] / 5000, delta=0.001)

    def test_a_flame_graph_has_a_bar_for_it(self):
        text = self.lossy("--format", "folded", "--stack-size", 256, "test:job__start()")
        self.assertRegex(text, r"(?m)^\[lost: [\d.]+% of the hits\] \d+$")
        self.assertEqual(sum(int(line.split()[-1]) for line in text.splitlines()), 5000)
