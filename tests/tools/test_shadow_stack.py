"""A moved call pushes its return address by hand, which a shadow stack would not have."""

import harness
import machine
from behaviour import MONITORED, Behaviour


class ShadowStack(Behaviour):
    backends = MONITORED

    def test_no_call_is_moved_once_a_program_has_asked_for_one(self):
        program = harness.build("shadow_stack.c")
        call = machine.pick(x86_64="+0", aarch64="+4")
        _, untraced = self.call([program]).stdout.splitlines()
        trace = self.trace([f"uprobe:starts_with_a_call{call}", "uprobe:ends_with_a_call()"],
                           [program])
        before, after = trace.stdout.splitlines()
        self.assertNotEqual(before, untraced)
        self.assertEqual(after, untraced)
        self.assertEqual(len(trace.select(probe="uprobe:ends_with_a_call")), 2)
        self.assertEqual(len(trace.hits), 3)
        self.assertIn("shadow stack", str(trace.of("warning")))
        self.assertFalse(trace.summary["lost_exact"])
