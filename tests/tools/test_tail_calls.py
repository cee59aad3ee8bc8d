"""Tail calls through the PLT or a pointer, which end at a site in the caller."""

import harness
import machine
from behaviour import MONITORED, each, only
from calls import CallBehaviour, both, journal

CLOCK_ERROR = 10_000  # nanoseconds
NAP = 20_000_000
FLOAT_RESULT = machine.pick(x86_64="%xmm0", aarch64="%v0")

BUILDS = {"gcc": ("gcc",), "clang": ("clang",), "no_plt": ("gcc", "-fno-plt", "-Os")}


def tails(cc="gcc", *flags):
    return harness.build("calls/tails.c", cc=cc, flags=["-O2", "-pthread", "-rdynamic", *flags])


class Followed(CallBehaviour):
    backends = MONITORED

    def check(self, program, scenario, **options):
        trace = self.trace(both(f"{program}:traced_*"), [program, scenario])
        self.assert_calls(trace, journal(trace.stdout), stopped=True, **options)
        self.assertNotIn("note", trace.stderr)

    @each(BUILDS)
    def test_a_chain_of_pointers_with(self, build):
        self.check(tails(*build), "chain")

    @each(BUILDS)
    def test_no_return_is_made_up_after_a_longjmp_with(self, build):
        self.check(tails(*build), "jumps")

    @each(BUILDS)
    def test_a_later_call_in_the_frame_that_a_longjmp_left_with(self, build):
        self.check(tails(*build), "retries")

    @each({"alone": [], "and_a_tail_call": ["go on"]})
    def test_no_caller_gets_sites_for_a_switch(self, lines):
        program = tails()
        tracer = self.launch(["-v", f"uretprobe:{program}:traced_switch"], [program, "switches"])
        for line in lines:
            tracer.send(line)
        trace = self.finish(tracer)
        self.assertEqual(trace.values("retval"), [10, 21, 6][:2 + len(lines)])
        self.assertEqual(trace.stderr.count("(switches)"), 2 * len(lines), trace.stderr)

    def test_a_fork_in_the_callee(self):
        self.check(tails(), "forks", unsure=lambda step: step.value == 0)

    @each(BUILDS)
    def test_the_duration_spans_the_plt_with(self, build):
        program = tails(*build)
        trace = self.trace([f"uretprobe:{program}:traced_nap"], [program, "timed"])
        self.assertEqual(trace.values("retval"), [0, 0, 0])
        for hit, outside in zip(trace.hits, map(int, trace.stdout.split())):
            self.assertTrue(NAP - CLOCK_ERROR <= hit["duration"] <= outside + CLOCK_ERROR, hit)

    def test_the_stop_for_a_new_caller_is_in_no_duration(self):
        program = tails()
        trace = self.trace(both(f"{program}:traced_*"), [program, "around"])
        outer, _, inner_end, outer_end = trace.hits
        left_out = outer_end["time"] - outer["time"] - outer_end["duration"]
        self.assertTrue(0 < left_out <= inner_end["time"] - outer["time"], trace.hits)
        self.assertGreaterEqual(outer_end["duration"], inner_end["duration"])

    def test_latency_with_a_filter_keeps_a_call_that_was_stopped(self):
        program = tails()
        tracer = self.launch(["--latency", f"uprobe:{program}:traced_around() if arg0 == 1",
                              f"uretprobe:{program}:traced_around()",
                              f"uprobe:{program}:traced_nap() if arg0 == 1",
                              f"uretprobe:{program}:traced_nap()"], [program, "around"])
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        *records, summary = harness.json_lines(tracer.read_trace())
        self.assertEqual([row["count"] for row in records if row["type"] == "hist"], [1, 1])
        self.assertEqual(summary["unmatched"], 0)

    def test_threads_in_hundreds_of_probed_callers(self):
        program = tails()
        trace = self.trace(["--lossless", f"uretprobe:{program}:traced_quiet",
                            f"uretprobe:{program}:caller_*",
                            f"uretprobe:{program}:traced_in_handler"], [program, "crowd"])
        tallies = [list(map(int, line.split())) for line in trace.stdout.splitlines()]
        self.assertEqual(len(tallies), 4)
        for tid, count, total in tallies:
            inner, outer = (trace.values("retval", tid=tid, index=index) for index in (0, 1))
            self.assertEqual((len(outer), sum(outer)), (count, total))
            self.assertEqual([value + 1 for value in inner], outer)
        self.assertTrue(all("duration" in hit for hit in trace.hits))

    def test_callers_in_libraries_that_come_and_go(self):
        program = tails()
        first, second = (harness.build("calls/relay.c", flags=["-O2", "-shared", "-fPIC"],
                                       name=name) for name in ("libone.so", "libtwo.so"))
        tracer = self.launch(both(f"{program}:traced_*"), [program, "libraries"])
        for library in first, second, first:
            tracer.send(str(library))
        trace = self.finish(tracer)
        self.assert_calls(trace, journal(trace.stdout), stopped=True)

    def test_a_filter_on_the_result(self):
        program = tails()
        trace = self.trace([f"uretprobe:{program}:traced_pass_on if retval != 109"],
                           [program, "chain"])
        self.assertEqual(trace.values("retval"), [108, 110])

    def test_calloc_strdup_and_log(self):
        program = harness.build("calls/libc_tails.c", flags=["-O2", "-fno-builtin", "-lm"])
        trace = self.trace(["uretprobe:libc:calloc(x=u64(retval))",
                            "uretprobe:libc:strdup(x=u64(retval))",
                            f"uretprobe:libm:log(x=f64({FLOAT_RESULT}))"], [program])
        said = [line.split() for line in trace.stdout.splitlines()]
        for index, kind in enumerate([int, int, float]):
            self.assertEqual(trace.values("x", index=index), [kind(row[index]) for row in said])

    def test_a_caller_in_generated_code_is_not_followed(self):
        program = tails()
        trace = self.trace([f"uretprobe:{program}:traced_quiet"], [program, "generated"])
        self.assertEqual([(hit.get("tail_call"), hit["args"]["retval"]) for hit in trace.hits],
                         [(True, None)] * 3 + [(None, 12)])


class Unfollowed(CallBehaviour):
    def row(self, function, scenario):
        program = tails()
        trace = self.launch(["--latency", f"uprobe:{program}:{function}()"], [program, scenario])
        self.assertEqual(trace.wait(), 0, trace.stderr)
        rows = [record for record in harness.json_lines(trace.read_trace())
                if record["type"] == "hist"]
        return rows, trace.stderr

    @only("tracefs")
    def test_the_kernel_says_so_at_arming(self):
        self.assertRegex(self.row("traced_nap", "timed")[1],
                         r"note: uretprobe:traced_nap: .*kernel uprobes cannot follow a tail call"
                         r".*\n.*tracing")

    @only("jump")
    def test_the_text_marks_such_a_return(self):
        command = [harness.tool("sdt-trace"), "uretprobe:traced_quiet()", "--", tails(),
                   "generated"]
        self.assertEqual(self.call(command).stdout.count("  (tail call)\n"), 3)

    @only("jump")
    def test_a_row_says_what_it_lacks(self):
        (row,), _ = self.row("traced_quiet", "generated")
        self.assertEqual(row["count"], 1)
        self.assertRegex(" ".join(row["notes"]), "tail call")
