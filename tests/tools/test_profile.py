"""--calls, against the times that the target takes of itself, and against uftrace's counts.

The target measures each function's own work from inside, so a right self time is at least that.
The self times also add up to the whole, which the target measures from outside. A profile that
books time to the wrong function fails one of the two, however busy the machine is.
"""

import re
import signal

import answers
import harness
from answers import CLOCK_ERROR, of
from behaviour import KERNEL, MONITORED, Behaviour, each, only
from rust import build_rust

SCENARIOS = ["recursion", "tails", "exception", "longjmp", "coroutine"]


def program(*flags):
    return harness.build("answers/profile.cc", cc="g++", flags=["-g", "-pthread", *flags])


def books(output):
    """{function: (calls, nanoseconds of its own)}, as the target has printed them."""
    return {name: (int(calls), int(own))
            for name, calls, own in map(str.split, output.splitlines())}


def by_name(records):
    return {row["probe"].split(":", 1)[1]: row for row in of(records, "hist")}


class Checks:
    def check(self, done, root, outside=()):
        wanted, rows = books(done.stdout), by_name(done.records)
        _, whole = wanted.pop("whole")
        self.assertEqual({name: row["count"] for name, row in rows.items()},
                         {name: calls for name, (calls, _) in wanted.items()}, done.stderr)
        for name, (_, own) in wanted.items():
            row = rows[name]
            self.assertGreaterEqual(row["self"], own * 0.99 - CLOCK_ERROR, name)
            self.assertLessEqual(row["self"], row["sum"], name)
            self.assertLessEqual(row["max"], row["sum"], name)
            self.assertLessEqual(row["self_cost"] or 0, row["self"], name)
            if name not in outside:
                self.assertLessEqual(row["sum"], whole * 1.01 + CLOCK_ERROR, name)
        self.assertEqual((done.records[-1]["lost"], done.records[-1]["unmatched"]), (0, 0))
        self.assertLessEqual(rows[root]["sum"], whole * 1.01 + CLOCK_ERROR)
        return rows


class Profiles(Checks, Behaviour):
    def profile(self, *scenarios, words=()):
        return answers.run(self, ["--calls", *words, f"uprobe:{program()}:p_*()"],
                           [program(), *scenarios])

    @each(SCENARIOS)
    def test_self_time_is_each_functions_own(self, scenario):
        done = self.profile(scenario, scenario)
        rows = self.check(done, "p_root", outside=["p_leaf"])
        # One call of p_leaf is outside p_root, and no other time is.
        beyond = sum(row["self"] for row in rows.values()) - rows["p_root"]["sum"]
        self.assertTrue(rows["p_leaf"]["min"] <= beyond <= rows["p_leaf"]["max"], rows)
        unfinished = {name: row["unfinished"] for name, row in rows.items() if "unfinished" in row}
        self.assertEqual(unfinished, {"exception": {"p_roomy": 2, "p_throw": 6},
                                      "longjmp": {"p_jump": 2}}.get(scenario, {}))

    @only(*MONITORED)
    def test_a_tail_call_through_a_pointer(self):
        rows = self.check(self.profile("pointer", "pointer"), "p_root", outside=["p_leaf"])
        self.assertGreaterEqual(rows["p_dispatch"]["sum"] - rows["p_dispatch"]["self"],
                                2 * rows["p_leaf"]["min"])

    @only("ptrace")
    def test_sites_that_only_pair_calls_are_part_of_the_cost(self):
        """p_ping has over a dozen of them inside, as it passes through p_pong. p_job has none."""
        done = answers.run(self, ["--calls", "uprobe:p_ping()", "uprobe:p_job()"],
                           [program(), "tails", "coroutine"])
        ping, job = (by_name(done.records)[name] for name in ("p_ping", "p_job"))
        self.assertGreater(ping["self_cost"], 0)
        self.assertTrue(ping["self_cost"] == ping["self"]
                        or ping["self_cost"] > 2 * job["self_cost"], (ping, job))

    def test_recursion_counts_once_in_the_total(self):
        rows = by_name(self.profile("recursion").records)
        self.assertEqual(rows["p_recurse"]["sum"], rows["p_recurse"]["max"])
        self.assertEqual(rows["p_root"]["sum"], rows["p_root"]["self"] + rows["p_recurse"]["sum"])

    def test_a_call_ends_with_its_thread(self):
        rows = self.check(self.profile("thread", "recursion"), "p_root", outside=["p_leaf"])
        self.assertEqual(rows["p_quit"]["unfinished"], 1)
        self.assertLess(rows["p_quit"]["sum"], rows["p_root"]["self"])

    def test_goroutines(self):
        go = harness.build_go("answers/profile.go")
        done = answers.run(self, ["--calls", *(f"uprobe:{go}:main.{name}()" for name in
                                               ("pOuter", "pInner", "pFail"))], [go])
        rows = self.check(done, "main.pOuter")
        self.assertEqual(sum(row["self"] for row in rows.values()), rows["main.pOuter"]["sum"])
        self.assertEqual(rows["main.pFail"]["unfinished"], 20)

    def test_under_and_depth(self):
        done = self.profile("recursion", "exception", "tails", words=["--under", "p_recurse"])
        self.assertEqual({name: row["count"] for name, row in by_name(done.records).items()},
                         {"p_recurse": 6, "p_leaf": 5})
        done = self.profile("exception", "recursion", words=["--under", "p_throw"])
        self.assertEqual(list(by_name(done.records)), ["p_throw"])
        rows = by_name(self.profile("recursion", "exception", words=["--depth", 2]).records)
        self.assertEqual({name: row["count"] for name, row in rows.items()},
                         {"p_root": 1, "p_recurse": 1, "p_catch": 1, "p_leaf": 1})
        self.assertEqual(rows["p_recurse"]["self"], rows["p_recurse"]["sum"])


class EveryProcess(Behaviour):
    """The probes on libc that see exceptions must not be put in every process."""

    backends = KERNEL

    def test_only_the_named_file_is_probed(self):
        own = harness.readable(program())
        tracer = self.attach(["-v", "--calls", "--all", f"uprobe:{own}:p_recurse()"])
        self.call([own, "recursion"])
        tracer.kill(signal.SIGINT)
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        self.assertEqual(by_name(harness.json_lines(tracer.stdout))["p_recurse"]["count"], 6)
        self.assertNotIn("libc", tracer.stderr)

    @only("perf")
    def test_likewise_for_a_command(self):
        own = harness.readable(program())
        done = answers.run(self, ["-v", "--calls", f"uprobe:{own}:p_recurse()"], [own, "recursion"])
        self.assertEqual(by_name(done.records)["p_recurse"]["count"], 6)
        self.assertNotIn("libc", done.stderr)


class Landings(harness.Case):
    """With one function probed, no later hit shows that its call is over."""

    def check(self, name, command, inside=()):
        done = answers.run(self, ["--calls", f"uprobe:{name}()"], command)
        wanted, row = books(done.stdout), by_name(done.records)[name]
        (calls, own), (_, whole) = wanted.pop(name), wanted.pop("whole")
        elsewhere = sum(time for other, (_, time) in wanted.items() if other not in inside)
        self.assertEqual((row["count"], row["unfinished"]), (calls, calls))
        self.assertTrue(own * 0.99 - CLOCK_ERROR <= row["sum"] <= whole - elsewhere * 0.99,
                        (row, done.stdout))
        done = answers.run(self, ["--outstanding", f"uprobe:{name}()"], command)
        self.assertEqual(of(done.records, "outstanding"), [])

    def test_an_exception(self):
        self.check("p_throw", [program(), "exception"], inside=["p_leaf"])

    def test_a_longjmp(self):
        for flags in ([], ["-D_FORTIFY_SOURCE=2"]):
            self.check("p_jump", [program(*flags), "longjmp"], inside=["p_leaf"])

    def test_a_cancelled_thread(self):
        self.check("p_block", [program(), "cancel"], inside=["p_leaf"])

    def test_a_panic_of_go(self):
        self.check("main.pFail", [harness.build_go("answers/profile.go")])

    def test_a_panic_of_rust(self):
        self.check("p_fail", [build_rust("answers/panics.rs")])

    def test_what_follows_is_not_under_the_call(self):
        done = answers.run(self, ["-c", "--under", "p_jump", "uprobe:p_leaf()", "uprobe:p_jump()"],
                           [program(), "longjmp", "recursion"])
        self.assertEqual([row["probe"] for row in of(done.records, "count")], ["uprobe:p_jump"])

    def test_a_slow_call_that_throws_is_printed(self):
        done = answers.run(self, ["--slower", "1ms", "uprobe:p_roomy()"], [program(), "exception"])
        span, = of(done.records, "span")
        wanted = books(done.stdout)
        self.assertTrue(span["unfinished"])
        self.assertTrue(wanted["p_throw"][1] <= span["duration"]
                        <= wanted["whole"][1] - wanted["p_catch"][1] * 0.99, span)


class Defaults(Checks, harness.Case):
    def test_a_flood_of_calls_loses_nothing(self):
        count = harness.scaled(1_000_000)
        done = answers.run(self, ["--calls", "--buffer", "64K", f"uprobe:{program()}:p_*"],
                           [program(), count, "recursion"])
        rows = self.check(done, "p_root", outside=["p_leaf"])
        self.assertEqual(rows["p_empty"]["count"], count)
        self.assertGreater(rows["p_flood"]["self_cost"], count)

    def test_uftrace_counts_the_same(self):
        built = program("-pg")
        words = [built, "recursion", "tails", "pointer", "exception", 1000]
        self.call([harness.need("uftrace"), "record", "--no-libcall", "--no-event", *words])
        report = self.call(["uftrace", "report", "--no-pager", "-f", "call"]).stdout
        theirs = {name: int(calls) for calls, name in re.findall(r"(?m)^ *(\d+) +(\w+)$", report)}
        ours = by_name(answers.run(self, ["--calls", f"uprobe:{built}:*"], words).records)
        self.assertGreater(len(theirs), 10)
        self.assertEqual({name: ours[name]["count"] for name in theirs}, theirs)

    def test_sort_and_text(self):
        trace = ["--calls", f"uprobe:{program()}:p_*()"]
        for key, figure in dict(count="count", total="sum", self="self", max="max").items():
            done = answers.run(self, ["--sort", key, *trace], [program(), *SCENARIOS])
            figures = [row[figure] for row in of(done.records, "hist")]
            self.assertEqual(figures, sorted(figures, reverse=True), key)
        text = self.call([harness.tool("sdt-trace"), "--top", 1, *trace, "--", program(),
                          "exception"]).stdout
        self.assertRegex(text, r"COUNT +TOTAL +COST +SELF +COST +P50 +P99 +MAX +PROBE +FIELDS\n"
                               r" +1 +[\d.]+ m?s +\d+% .* uprobe:p_root\n\(4 more rows\)\n"
                               r"\(4 calls had no return.*\n\(COST estimates ")

    def test_a_flame_graph_has_self_times(self):
        output = self.dir / "calls.folded"
        done = self.call([harness.tool("sdt-trace"), "--calls", "--format", "folded", "-o", output,
                          f"uprobe:{program()}:p_*()", "--", program(), "recursion"])
        weights = {stack: int(weight) for stack, weight
                   in re.findall(r"(?m)^.*;main;(p_root.*) (\d+)$", output.read_text())}
        self.assertEqual(len(weights), 1 + 6 + 5)
        self.assertLessEqual(sum(weights.values()), books(done.stdout)["whole"][1] * 1.01)

    def test_pairs_of_markers_have_self_time(self):
        for probes in (["test:call__entry(f=str(arg0))", "test:call__return(f=str(arg0))"],
                       ["test:call__*(f=str(arg0))"]):
            session = answers.Session(self, "--json", "--calls", *probes).armed()
            session.do("entry 1", "entry 2", "nap 3", "entry 1", "return 1", "return 2")
            rows = {row["args"]["f"]: row
                    for row in of(session.do("nap 2", "return 1").records(), "hist")}
            self.assertEqual({name: row["count"] for name, row in rows.items()}, {"f1": 2, "f2": 1})
            self.assertEqual(rows["f1"]["sum"], rows["f1"]["self"] + rows["f2"]["self"])
            self.assertGreater(rows["f2"]["self"], 3_000_000)
            self.assertGreater(rows["f1"]["self"], 2_000_000)
            self.assertEqual(rows["f1"]["sum"], rows["f1"]["max"])

    def test_a_start_with_no_end_is_in_no_total(self):
        session = answers.Session(self, "--json", "--calls", "test:job__start()",
                                  "test:job__done()").armed()
        *_, row, summary = session.do("start 1", "nap 2", "start 2", "done 2").records()
        self.assertEqual((row["count"], row["sum"], summary["unmatched"]), (1, row["max"], 1))
        session.assert_between(row["sum"], "start 2", "done 2")

    def test_a_key_from_the_end_gives_each_level_its_own_total(self):
        done = answers.run(self, ["--calls", "--by", "retval", "uprobe:p_recurse"],
                           [program(), "recursion"])
        rows = of(done.records, "hist")
        self.assertEqual([row["args"]["retval"] for row in rows], [5, 4, 3, 2, 1, 0])
        self.assertEqual([row["sum"] for row in rows], [row["max"] for row in rows])

    def test_intervals_add_up(self):
        done = answers.run(self, ["--calls", "--interval", "0.01", f"uprobe:{program()}:p_*()"],
                           [program(), *SCENARIOS, *SCENARIOS])
        for name, (calls, _) in books(done.stdout).items():
            self.assertEqual(sum(row["count"] for row in of(done.records, "hist")
                                 if row["probe"] == f"uprobe:{name}"), calls * (name != "whole"))
