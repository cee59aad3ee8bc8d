"""The monitor's changes of state: their log, those of threads that are killed, and wrong ones."""

import collections
import re
import shutil

import harness
import puppet as puppets
from behaviour import MONITORED, OWN_FAILURE, each
from puppet import GUARDED, PuppetBehaviour

MONITOR = harness.SOURCE / "lib/monitor"


def histories(log):
    """The states that each subject, such as "thread 12", has been in, in order."""
    found = collections.defaultdict(list)
    for subject, old, new in re.findall(r"^\d+\.\d{6} \d+ (.* \d+): (\w+) -> (\w+)$", log, re.M):
        found[subject] += [old, new] if found[subject][-1:] != [old] else [new]
    return found


def reports(log, tid):
    return re.findall(rf"thread {tid} reports (\S+)", log)


class Log(PuppetBehaviour):
    backends = MONITORED

    def test_it_tells_the_story_of_a_launch(self):
        path = self.dir / "log"
        puppet = self.launch_puppet([GUARDED], env={"SDTRACE_DEBUG_LOG": "log"})
        parent, child = puppet.pid, puppet.become("vfork")
        puppet.ask("exit 7", "exited 7")
        self.finish(puppet.process)
        log = path.read_text()
        states = histories(log)
        monitor = log.split()[1]
        self.assertEqual(states[f"monitor {monitor}"], ["setup", "tracing", "stopping", "exiting"])
        self.assertEqual(states[f"process {parent}"], ["traced", "launching", "waiting", "traced"])
        self.assertIn("running stopping stopped running",
                      " ".join(states[f"address space {parent}"]))
        self.assertIn("stopped vforking stopped running", " ".join(states[f"thread {parent}"]))
        self.assertEqual(states[f"thread {child}"][:3], ["new", "stopped", "running"])
        self.assertEqual(reports(log, child)[-2:], ["exit", "gone"])
        self.assertNotIn("gives up", log)
        self.assertIn(f"thread {child} reports gone (status {7 << 8:#x})", log)
        milestones = ["exec", "vfork", "gone"]
        self.assertEqual([kind for kind in reports(log, parent) if kind in milestones], milestones)
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)

    def test_it_tells_the_story_of_an_attach_after_what_was_there(self):
        path = self.dir / "log"
        path.write_text("earlier\n")
        harness.give(path)
        puppet = self.puppet()
        self.detach(self.attach([GUARDED], puppet.pid, env={"SDTRACE_DEBUG_LOG": path}))
        log = path.read_text()
        self.assertTrue(log.startswith("earlier\n"))
        self.assertEqual(histories(log)[f"address space {puppet.pid}"][-4:],
                         ["running", "stopping", "stopped", "left"])
        self.assertRegex(log, rf"(?s)begins: attach\n.* {puppet.pid} is detached\n.*ends: stop")

    def test_a_file_that_cannot_be_written_is_an_error(self):
        done = self.call(self.sdt_trace(GUARDED, "--", puppets.program()), OWN_FAILURE,
                         env={"SDTRACE_DEBUG_LOG": "no/log"})
        self.assertIn("cannot write to no/log, which SDTRACE_DEBUG_LOG names: No such", done.stderr)
        self.assertEqual(done.stdout, "")


class FailedCheck(PuppetBehaviour):
    backends = MONITORED

    @each(["thread", "fork", "vfork"])
    def test_it_restores_the_targets_and_reports(self, kind):
        prefix = harness.scratch()
        for source, copy in ((harness.tool("sdt-trace"), "bin/sdt-trace"),
                             (harness.tool("libsdtrace.so.1"), "lib/libsdtrace.so.1"),
                             (harness.BUILD / "tests/faults/buggy_monitor",
                              "libexec/sdtrace/sdtrace-monitor")):
            (prefix / copy).parent.mkdir(parents=True)
            shutil.copy(source, prefix / copy)
        puppet = self.puppet()
        parent = puppet.pid
        tracer = self.start([prefix / "bin/sdt-trace", *self.sdt_trace(GUARDED, "-p", parent)[1:]],
                            env={"LD_LIBRARY_PATH": prefix / "lib"})
        tracer.err.expect(r"^sdt-trace: tracing")
        fired = puppet.fire(3)
        puppet.become(kind)
        self.assertEqual(tracer.wait(), OWN_FAILURE)
        self.assertRegex(tracer.stderr, rf"internal check failed .*: thread {parent} cannot go "
                                        r"from stopped to new\. This is a bug")
        records = harness.json_lines(tracer.stdout)
        self.assertEqual([hit["args"]["arg0"] for hit in records if hit["type"] == "hit"], fired)
        self.assertFalse(records[-1]["lost_exact"])
        self.assert_clean(puppet)
        if kind != "thread":
            puppet.ask("exit 0", "exited 0")
            self.assert_clean(puppet, parent)
        self.assert_ends_well(puppet)


class Kills(PuppetBehaviour):
    backends = MONITORED

    def test_a_thread_that_is_killed_as_it_forks_still_has_its_child_followed(self):
        """Its exit stop often comes while the monitor waits for another process's system call."""
        program = harness.build("killed_forkers.c", flags=["-pthread"])
        trace = self.trace(["test:orphan"], [program, harness.scaled(60)])
        self.assertEqual(len(trace.hits), int(trace.stdout))
        self.assertCountEqual([fork["child"] for fork in trace.of("fork")] +
                              [trace.of("fork")[0]["pid"]],
                              [end["pid"] for end in trace.of("exit")])
        self.assertEqual((trace.of("warning"), trace.summary["lost_exact"]), ([], True))

    def test_a_process_that_is_killed_as_it_is_armed_casts_no_doubt_on_the_trace(self):
        rounds = harness.scaled(200)
        trace = self.trace(["test:survivor"], [harness.build("killed_starters.c"), rounds])
        self.assertEqual((len(trace.hits), int(trace.stdout)), (1, 3 * rounds))
        self.assertEqual((trace.of("warning"), trace.summary["lost_exact"]), ([], True))


class Source(harness.Case):
    def test_the_manual_s_diagram_has_the_changes_that_a_thread_s_table_allows(self):
        rows = re.findall(r'= {"(\w+)", (.*)},', (MONITOR / "ptrace/thread.c").read_text())
        allowed = {(old, new.lower()) for old, row in rows for new in re.findall(r"\((\w+)\)", row)}
        page = (harness.SOURCE / "docs/architecture.md").read_text()
        drawn = set(re.findall(r"(\w+) --> (\w+):", page))
        self.assertTrue(drawn)
        self.assertEqual(drawn, {change for change in allowed if "exiting" not in change})

    def test_one_function_changes_each_kind_of_state(self):
        change = r"(?:->|\.)state = (?:state|THREAD_|PROCESS_|SPACE_|MONITOR_)"
        changes = [path.name for path in MONITOR.rglob("*.c")
                   for _ in re.findall(change, path.read_text())]
        self.assertCountEqual(changes, ["thread.c", "process.c", "address_space.c", "monitor.c"])

    def test_one_module_takes_a_wait_status_apart(self):
        self.assertEqual([path.name for path in MONITOR.rglob("*.c")
                          if re.search(r"WIFSTOPPED|WSTOPSIG|WIFSIGNALED|status >> 16",
                                       path.read_text())], ["wait_status.c"])
