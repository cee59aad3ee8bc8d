"""A target that cannot be traced gets one clear sentence, and is left as it was."""

import harness
import machine
import procfs
import puppet as puppets
from behaviour import MONITORED, OWN_FAILURE, only
from puppet import GUARDED, PuppetBehaviour

WRONG_KIND = "32-bit|i386|not an (x86-64|aarch64|arm64) program"


class Refusals(PuppetBehaviour):
    def refusal(self, *words):
        result = self.call(self.sdt_trace(*words), OWN_FAILURE)
        self.assertRegex(result.stderr, r"\Asdt-trace: .*\n\Z")
        return result.stderr

    @only(*MONITORED)
    def test_another_tracer(self):
        puppet = self.puppet()
        first = self.attach([GUARDED], puppet.pid)
        sentence = self.refusal(GUARDED, "-p", puppet.pid)
        self.assertRegex(sentence, rf"trace[dr].*\b{procfs.tracer(puppet.pid)}\b")
        fired = puppet.fire(2)
        self.assertEqual(self.detach(first).values(), fired)
        self.assert_clean(puppet)

    @only(*MONITORED)
    def test_one_refusal_among_several_leaves_the_others_clean(self):
        free, taken = self.puppet(), self.puppet()
        self.attach([GUARDED], taken.pid)
        self.assertIn(str(taken.pid), self.refusal(GUARDED, "-p", free.pid, "-p", taken.pid))
        self.assert_clean(free)

    def test_a_process_that_has_ended(self):
        puppet = self.puppet()
        self.assert_ends_well(puppet)
        self.assertIn(str(puppet.pid), self.refusal(GUARDED, "-p", puppet.pid))

    @only(*MONITORED)
    def test_a_process_that_is_not_dumpable(self):
        path = harness.readable(puppets.program())
        path.chmod(0o111)
        puppet = self.puppet(path)
        self.assertRegex(self.refusal(GUARDED, "-p", puppet.pid), "dumpable")
        self.assert_ends_well(puppet)

    def narrow(self):
        program = machine.build_32_bit("marker32.S")
        try:
            self.call([program])
        except OSError:
            self.skipTest("this kernel runs no 32-bit programs")
        return program

    def test_a_32_bit_command(self):
        self.assertRegex(self.refusal("test:tick", "--", self.narrow()), WRONG_KIND)

    def test_a_32_bit_process(self):
        target = self.start([self.narrow()])
        target.out.expect("ready")
        self.assertRegex(self.refusal("test:tick", "-p", target.pid), WRONG_KIND)
        target.close_input()
        self.assertEqual(target.wait(), 0)

    @only(*MONITORED)
    def test_a_32_bit_child_runs_on_with_a_warning(self):
        trace = self.trace([GUARDED], ["sh", "-ec", '"$0"; "$1" "fire 2"', self.narrow(),
                                       puppets.program()])
        self.assertEqual(trace.values(), [0, 1])
        self.assertRegex(trace.stderr + str(trace.of("warning")), WRONG_KIND)

    def test_a_process_under_valgrind(self):
        puppet = self.puppet(harness.need("valgrind"), "-q", "--tool=none", puppets.program())
        self.assertIn("Valgrind", self.refusal(GUARDED, "-p", puppet.pid))
        self.assert_clean(puppet)

    @only(*MONITORED)
    def test_a_child_under_valgrind_runs_on_with_a_warning(self):
        script = '"$0" -q --tool=none "$1" "fire 3"; "$1" "fire 2"'
        trace = self.trace([GUARDED],
                           ["sh", "-ec", script, harness.need("valgrind"), puppets.program()])
        self.assertEqual(trace.values(), [0, 1])
        self.assertIn("Valgrind", str(trace.of("warning")))
        self.assertFalse(trace.summary["lost_exact"])
