"""What takes a second user to show: ownership, set-uid, and what a privileged tracer can reach."""

import os
import shutil

import harness
import procfs
import puppet as puppets
from behaviour import MONITORED, OWN_FAILURE, only
from puppet import GUARDED, PuppetBehaviour

SET_UID = "set-?(uid|user-ID)"

# A set-uid copy of the puppet must not hand out root, so it belongs to an unused id.
STRANGER = 65533


class Privilege(PuppetBehaviour):
    def setUp(self):
        harness.need_root("act as two users")
        super().setUp()

    def set_uid_puppet(self):
        self.dir.chmod(0o700)
        path = shutil.copy(puppets.program(), self.dir / "puppet")
        os.chown(path, STRANGER, STRANGER)
        os.chmod(path, 0o4755)
        if procfs.status(self.puppet(path).pid)["Uid"].split()[1] != str(STRANGER):
            self.skipTest("set-uid has no effect here")
        return path

    @only(*MONITORED)
    def test_a_process_of_another_user(self):
        puppet = self.puppet(privileged=True)
        result = self.call(self.sdt_trace(GUARDED, "-p", puppet.pid), OWN_FAILURE)
        self.assertRegex(result.stderr, r"\Asdt-trace: .*(own|belong).*\n\Z")
        self.assertRegex(result.stderr, r"root|\b0\b")
        self.assert_clean(puppet)

    @only(*MONITORED)
    def test_a_set_uid_command_is_warned_of(self):
        result = self.call(self.sdt_trace(GUARDED, "--", self.set_uid_puppet(), "fire 1"), None)
        self.assertRegex(result.stdout + result.stderr, SET_UID)

    @only(*MONITORED)
    def test_a_later_set_uid_exec_is_warned_of(self):
        path = self.set_uid_puppet()
        puppet = self.launch_puppet([GUARDED])
        puppet.become(f"exec {path}")
        puppet.fire(1)
        trace = self.finish(puppet.process)
        self.assertRegex(trace.stderr + str(trace.of("warning")), SET_UID)

    def test_root_traces_an_unprivileged_process(self):
        puppet = self.puppet()
        descriptors = procfs.descriptors(puppet.pid)
        tracer = self.attach([GUARDED], puppet.pid, privileged=True)
        puppet.become("fork")
        fired = puppet.fire(3)
        self.assertEqual(procfs.descriptors(puppet.pid), descriptors)
        self.assertEqual(self.detach(tracer).values(), fired)
        self.assert_clean(puppet)

    def test_root_reaches_a_replaced_library(self):
        path = harness.readable(puppets.plugin())
        puppet = self.puppet()
        puppet.load(path)
        os.replace(harness.readable(puppets.plugin("-O0", "-DFLAVOUR=1")), path)
        tracer = self.attach(["test:plugin(str(arg0), arg1)"], puppet.pid, privileged=True)
        self.assertEqual(puppet.call(2), 1)
        self.assertEqual(self.detach(tracer).rows(), [("call", 0)] * 2)
        self.assertEqual(puppet.call(1), 0)
