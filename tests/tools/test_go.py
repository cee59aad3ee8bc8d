"""Go moves its stacks and walks them, and starts a function again when its stack has grown."""

import collections
import re

import disassembly
import harness
import machine
import procfs
from behaviour import EVERY, each, only
from calls import CallBehaviour, both, entry_spans, lossless


def build(*flags):
    return harness.build_go("calls/stacks.go", *flags)


class Go(CallBehaviour):
    THREADS = {"GOMAXPROCS": "4"}

    def probes(self, program):
        return [*lossless(self.backend), *both(f"{program}:main.descend")]

    def check(self, trace, output):
        calls = [tuple(map(int, call)) for call in re.findall(r"^(\d+) (-?\d+)$", output, re.M)]
        self.assertGreater(len(calls), 500)
        self.assert_same(sorted(trace.values("n", probe="uprobe:main.descend")),
                         sorted(argument for argument, _ in calls))
        returns = trace.select(probe="uretprobe:main.descend")
        self.assert_same(sorted(hit["args"]["n"] for hit in returns),
                         sorted(value for _, value in calls))

        # A goroutine can change threads, across which the reader may meet a return first.
        times = collections.Counter(value for _, value in calls)
        argument_of = {value: argument for argument, value in calls if times[value] == 1}
        timed = [hit for hit in returns if "duration" in hit and hit["args"]["n"] in argument_of]
        if self.backend == "perf":
            self.assertEqual(timed, [], "it cannot read where a goroutine's stack is")
        else:
            self.assertGreater(len(timed), len(calls) // 2)
        spans = entry_spans(trace)
        for hit in timed:
            self.assert_duration(hit, spans["main.descend", argument_of[hit["args"]["n"]]])

    def launch_rounds(self, *flags):
        program = build(*flags)
        process = self.launch(self.probes(program), [program], env=self.THREADS)
        process.send("")
        process.send("")
        self.check(self.finish(process), process.stdout)

    @only(*EVERY)
    def test_launched(self):
        self.launch_rounds()

    def test_launched_unoptimised(self):
        self.launch_rounds("-gcflags=-N -l")

    def test_attached(self):
        program = build()
        target = self.start([program], env=self.THREADS)

        def run_round():
            target.send("")
            return target.out.expect(r"(?s).*?^done\n")[0]

        run_round()
        for _ in range(2):
            tracer = self.attach(self.probes(program), target.pid)
            output = run_round()
            trace = self.detach(tracer)
            self.check(trace, output)
            self.assert_native(trace)
            self.assertEqual(procfs.leftovers(target.pid), [])
        run_round()
        target.close_input()
        self.assertEqual(target.wait(), 0, target.stderr)

    @only("jump")
    def test_a_function_without_parameters_or_results_has_no_retval(self):
        trace = self.trace(["uretprobe:main.main"], [harness.build_go("calls/goroutines.go")])
        self.assertEqual(trace.rows(), [()])


class Preempted(CallBehaviour):
    """A goroutine that a signal has preempted goes on at any instruction, and cannot be moved."""

    backends = ("jump",)
    BUILDS = {"symbols": [], "stripped": ["-ldflags=-s -w"]}

    def spin(self, *flags):
        self.program = harness.build_go("calls/preempted.go", *flags)
        self.target = self.start([self.program], env={"GOMAXPROCS": "2"})
        self.wait_for_progress()

    def wait_for_progress(self):
        self.target.send("wait")
        self.target.out.expect("^done\n")

    def assert_ends_well(self):
        self.wait_for_progress()
        self.assertEqual(procfs.leftovers(self.target.pid), [])
        self.target.close_input()
        self.assertEqual(self.target.wait(), 0, self.target.stderr)

    @each(BUILDS)
    def test_nearly_all_sites_of_a_running_program_are_jumps(self, flags):
        """A filter keeps the hits in the target."""
        self.spin(*flags)
        tracer = self.attach([f"uprobe:{self.program}:*() if {machine.PC} == 1",
                              f"uretprobe:{self.program}:os.*()"], self.target.pid)
        self.wait_for_progress()
        sites = self.detach(tracer, may_lose=True).sites
        self.assertGreater(sites["jump"], 0.95 * sum(sites.values()))
        self.assert_ends_well()

    def test_no_jump_hides_the_place_of_a_goroutine(self):
        """With a site at each instruction, nearly all that the goroutines run is to move."""
        self.spin()
        for _ in range(3):
            tracer = self.attach([f"uprobe:{self.program}:main.{name}+*() if {machine.PC} == 1"
                                  for name in ("mix", "compute")], self.target.pid)
            self.wait_for_progress()
            self.assertGreater(self.detach(tracer).sites["jump"], 0)
        self.assert_ends_well()

    def test_a_site_becomes_a_jump_once_the_goroutines_in_its_way_have_gone_on(self):
        self.spin()
        address = disassembly.symbols(self.program)["main.mix"][0]
        tracer = self.attach([f"uprobe:{self.program}:main.mix() if {machine.PC} == 1"],
                             self.target.pid)
        harness.wait_until(lambda: procfs.read(self.target.pid, address, 1) != b"\xcc", "the jump")
        self.wait_for_progress()
        self.assert_native(self.detach(tracer), 1)
        self.assert_ends_well()

    def test_a_trampoline_is_kept_off_a_stack_that_may_be_full(self):
        """middle has room for a tight frame only, and bottom for none."""
        program = harness.build_go("calls/preempted.go")
        trace = self.trace(["-v", *(f"uprobe:{program}:main.{name}()" for name in
                                    ("descend", "wide", "middle", "bottom"))], [program, "deep"])
        self.assertEqual(collections.Counter(hit["probe"] for hit in trace.hits),
                         {"uprobe:main.descend": sum(range(101)), "uprobe:main.wide": 100,
                          "uprobe:main.middle": 100, "uprobe:main.bottom": 100})
        self.assertRegex(trace.stderr, r"main.bottom at .*breakpoint: .*no room on its stack")
        self.assertEqual(trace.sites["breakpoint"], 1)
