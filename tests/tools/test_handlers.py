"""No probe and no field changes a signal's handler or a thread's mask."""

import signal

import harness
import puppet
from behaviour import MONITORED, Behaviour, each

PROBE = "test:read(text=str(arg0))"
SCENARIOS = ["caught", "replaced", "ignored", "removed", "one-at-a-time", "in-a-child",
             "urgent-pending"]


def program():
    return harness.build("handlers.c", flags=["-pthread"])


class Handlers(Behaviour):
    backends = MONITORED

    def check(self, trace, output):
        rounds = int(output.split()[-1])
        self.assertEqual(trace.tally("text"), {"good": 2 * rounds, None: 3 * rounds})
        self.assertEqual(trace.of("warning"), [])

    @each(SCENARIOS)
    def test_in_a_command_whose_signals_are(self, scenario):
        tracer = self.launch([PROBE], [program(), scenario])
        tracer.send("go")
        self.check(self.finish(tracer), tracer.stdout)

    @each(SCENARIOS)
    def test_in_a_running_process_whose_signals_are(self, scenario):
        target = self.start([program(), scenario])
        target.out.expect("ready\n")
        tracer = self.attach([PROBE], target.pid)
        target.send("go")
        self.assertEqual(target.wait(), 0, target.stderr)
        self.check(self.finish(tracer), target.stdout)

    @each(puppet.MUSL_BUILDS)
    def test_with_musl(self, flags):
        tracer = self.launch([PROBE], [puppet.with_musl("handlers.c", *flags), "replaced"])
        tracer.send("go")
        self.check(self.finish(tracer), tracer.stdout)

    def test_its_own_fault_while_that_is_blocked_still_kills(self):
        untraced = self.call([program(), "own-blocked-fault"], -signal.SIGSEGV, input="go")
        tracer = self.launch([PROBE], [program(), "own-blocked-fault"])
        tracer.send("go")
        trace = self.finish(tracer, 128 - untraced.returncode)
        self.assertEqual(len(trace.hits), 5)
