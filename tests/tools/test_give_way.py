"""Programs that cannot do their work under ptrace. Each is compared with an untraced run."""

import os
import re
import shutil
import signal
import unittest

import harness
import procfs
from behaviour import MONITORED, Behaviour, each

# A set-uid program must not hand out root, so it belongs to an unused id.
STRANGER = 65533
STATUS = 7
ANY = "uprobe:libc:__libc_start_main()"
PIDFD_HAS_STATUS = [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [6, 15]


def warnings(trace):
    return " ".join(warning["message"] for warning in trace.of("warning"))


class Privilege(Behaviour):
    backends = MONITORED

    def setUp(self):
        harness.need_root("make a privileged program")
        super().setUp()
        self.dir.chmod(0o700)
        self.plain = harness.build("privileged.c")

    def program(self, mode=0o4755, flags=(), capabilities=None):
        path = shutil.copy(harness.build("privileged.c", flags=flags), self.dir / "special")
        os.chown(path, STRANGER, STRANGER)
        os.chmod(path, mode)
        if capabilities:
            self.call([harness.need("setcap"), capabilities, path], privileged=True)
        ids = [self.call([one], STATUS).stdout.split("\n")[:4] for one in (path, self.plain)]
        if ids[0] == ids[1] and (mode & 0o6000 or capabilities):
            self.skipTest("a file gives no privilege here")
        return path

    def compare(self, command, *words, wrapper=(), **options):
        wanted = self.call([*wrapper, *command], STATUS, **options).stdout
        trace = self.trace([*words, ANY], command, STATUS, wrapper=wrapper, **options)
        self.assertEqual(trace.stdout, wanted)
        return trace

    def in_shell(self, path):
        return ["sh", "-c", f"trap '' USR1; {path} one '' 'two words'; exit"]

    @each({"set_uid": {}, "set_gid": {"mode": 0o2755}, "static": {"flags": ["-static"]},
           "unreadable": {"mode": 0o4711},
           "unreadable_and_static": {"mode": 0o4711, "flags": ["-static"]},
           "capable": {"mode": 0o755, "capabilities": "cap_wake_alarm=p"}})
    def test_a_child_has_its_privilege_and_its_exit_if_it_is(self, kind):
        trace = self.compare(self.in_shell(self.program(**kind)))
        self.assertRegex(warnings(trace), "special .*not followed")
        self.assertFalse(trace.summary["lost_exact"])
        self.assertEqual([event["pid"] for event in trace.of("exit")].count(
            trace.of("fork")[0]["child"]), 1)
        if PIDFD_HAS_STATUS:
            self.assertEqual([event["status"] for event in trace.of("exit")], [STATUS] * 2)

    @each({"at_once": [], "later": ["env"]})
    def test_a_command_that_has_it(self, prefix):
        for mode in (0o4755, 0o4711):
            trace = self.compare([*prefix, self.program(mode), "word"])
            self.assertEqual([event["status"] for event in trace.of("exit")], [STATUS])
            self.assertFalse(trace.summary["lost_exact"])

    @each({"followed": [], "not_followed": ["--no-follow"]})
    def test_a_vfork_child_that_is(self, words):
        self.compare([self.plain, "spawn", self.program(), "word"], *words)

    def test_a_script_whose_interpreter_has_it(self):
        script = self.dir / "script"
        script.write_text(f"#!{self.program()} an option\n")
        script.chmod(0o755)
        self.compare(self.in_shell("./script"))

    def test_a_program_that_is_given_its_own_name(self):
        self.compare([self.plain, "spawn", self.program(), self.dir / "special"])

    def test_a_program_that_is_run_by_a_descriptor(self):
        self.compare([self.plain, "spawn", self.plain, "fexecve", self.program()],
                     env={"NAMELESS": "1"})

    def test_an_unreadable_program_without_privilege_runs_as_ever(self):
        trace = self.compare(self.in_shell(self.program(0o711)))
        self.assertIn("memory is closed", warnings(trace))

    def assert_followed(self, trace):
        self.assertEqual(len(trace.hits), 2)
        self.assertTrue(trace.summary["lost_exact"], warnings(trace))

    def test_it_is_followed_under_no_new_privs(self):
        self.assert_followed(self.compare(self.in_shell(self.program()),
                                          wrapper=[harness.need("setpriv"), "--no-new-privs"]))

    def test_it_is_followed_on_a_nosuid_mount(self):
        path, user = self.program(), harness.USER
        script = (f"mount --bind -o nosuid {path} {path} && exec setpriv --reuid={user.pw_uid} "
                  f'--regid={user.pw_gid} --clear-groups "$@"')
        wrapper = [harness.need("unshare"), "-m", "sh", "-c", script, "sh"]
        if self.call([*wrapper, "true"], None, privileged=True).returncode:
            self.skipTest("no mount can be made here")
        self.assert_followed(self.compare(self.in_shell(path), wrapper=wrapper, privileged=True))

    def test_it_is_followed_by_root(self):
        self.assert_followed(self.compare(self.in_shell(self.program()), privileged=True))

    def test_its_status_comes_with_a_late_reaping(self):
        if not PIDFD_HAS_STATUS:
            self.skipTest("the kernel keeps no status for a pidfd")
        command = ["perl", "-e", "fork or exec @ARGV; select undef, undef, undef, 1.5; wait"]
        trace = self.trace([ANY], [harness.need(command[0]), *command[1:], self.program()])
        self.assertEqual({event["status"] for event in trace.of("exit")}, {0, STATUS})

    def test_a_stop_does_not_wait_for_it(self):
        sleeper = shutil.copy(harness.need("sleep"), self.dir / "sleep")
        os.chown(sleeper, STRANGER, STRANGER)
        os.chmod(sleeper, 0o4755)
        shell = self.start(["sh", "-c", f"echo ready; read word; exec {sleeper} 1000"])
        shell.out.expect("ready")
        tracer = self.attach([ANY], shell.pid)
        shell.send("go")
        self.next_record(tracer, "warning")
        harness.wait_until(lambda: procfs.status(shell.pid)["Uid"].split()[1] == str(STRANGER),
                           "its privilege")
        self.assertFalse(tracer.ended())
        self.assertEqual(self.detach(tracer, signal.SIGINT).of("exit"), [])


class Sanitizers(Behaviour):
    backends = MONITORED
    BUILDS = {
        "address": ("gcc", "-fsanitize=address"),
        "static_and_stripped": ("gcc", "-fsanitize=address", "-static-libasan", "-s"),
        "leak": ("gcc", "-fsanitize=leak"),
        "clang_stripped": ("clang", "-fsanitize=address", "-s"),
    }
    OPTIONS = {"ASAN_OPTIONS": ""}

    def program(self, cc, *flags):
        try:
            return harness.build("sanitized.c", cc=cc, flags=["-pthread", "-rdynamic", *flags])
        except AssertionError as error:
            raise unittest.SkipTest(f"{cc} lacks the sanitizer's runtime") from error

    @each(BUILDS)
    def test_it_ends_with_its_own_output_and_status(self, build):
        command = [self.program(*build)]
        wanted = self.call(command, 3, env=self.OPTIONS).stdout
        trace = self.trace(["uprobe:work(arg0)"], command, 3, env=self.OPTIONS)
        self.assertEqual(trace.stdout, wanted)
        self.assertEqual(trace.values(), list(range(100)))
        self.assertEqual([event["status"] for event in trace.of("exit")], [3])
        self.assertEqual(len(trace.of("warning")), 1)
        self.assertIn("later hits are not seen", warnings(trace))
        self.assertFalse(trace.summary["lost_exact"])

    def test_a_leak_is_still_found(self):
        command = [self.program(*self.BUILDS["address"]), "leak"]
        untraced = self.call(command, None, env=self.OPTIONS)
        trace = self.trace(["uprobe:work()"], command, untraced.returncode, env=self.OPTIONS)
        for process in (untraced, trace):
            self.assertIn("LeakSanitizer: detected memory leaks", process.stderr)


class Debuggers(Behaviour):
    backends = MONITORED

    @each({"strace": ["strace", "-f", "-e", "trace=exit_group"],
           "gdb": ["gdb", "-nx", "-batch", "-return-child-result", "-ex", "break main",
                   "-ex", "run", "-ex", "continue", "--args"]})
    def test_it_works_under(self, debugger):
        command = [harness.need(debugger[0]), *debugger[1:], harness.build("privileged.c")]
        trace = self.trace([ANY], command, STATUS)
        self.assertRegex(trace.stdout + trace.stderr, r"exit_group\(7\)|exited with code 07")
        self.assertNotIn("not permitted", trace.stderr)
        self.assertIn("needs ptrace", warnings(trace))
        self.assertFalse(trace.summary["lost_exact"])

    @each(["trace-me", "attach-to-child", "attach-to-parent"])
    def test_ptrace_works_to(self, scenario):
        trace = self.trace(["uprobe:work(arg0)"],
                           [harness.build("awkward.c", flags=["-pthread"]), scenario])
        self.assertEqual(trace.values(), [1, 2], "the process that is not let go stays traced")
        self.assertEqual(len(trace.of("exit")), 2)
