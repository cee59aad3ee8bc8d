"""Go moves its stacks and walks them, and starts a function again when its stack has grown."""

import collections
import re

import harness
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
            self.check(self.detach(tracer), output)
            self.assertEqual(procfs.leftovers(target.pid), [])
        run_round()
        target.close_input()
        self.assertEqual(target.wait(), 0, target.stderr)

    @only("jump")
    def test_a_function_without_parameters_or_results_has_no_retval(self):
        trace = self.trace(["uretprobe:main.main"], [harness.build_go("calls/goroutines.go")])
        self.assertEqual(trace.rows(), [()])
