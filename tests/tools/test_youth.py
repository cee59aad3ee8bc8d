"""A program that a target runs is armed only once it needs to be, and nothing is missed for it."""

import os
import re
import signal

import harness
import procfs
import stress
from behaviour import Behaviour, each, x86_64_only
from puppet import plugin
from test_deaths import install_with_assassin
from test_libraries import PLUGIN, life

VISIT = "uprobe:libvisited:visit(n=arg0)"

# The first leaves a young process with no tripwire, so that only its system calls show anything.
PROBES = {"bare": [PLUGIN], "tripwires": [PLUGIN, VISIT]}

LOADED = life(0)

# This many of the monitor's steps reach from the end of a youth to its first injected calls. They
# do not reach the first doorbell, whose SIGURG the program gets if the monitor dies just then.
GROWTH_STEPS = 30

CAN_BE_YOUNG = harness.MACHINE == "x86_64"


def young(*library_flags):
    library = harness.build("young/visited.c", flags=["-shared", "-fPIC", *library_flags],
                            name="libvisited.so")
    return harness.build("young/young.c", flags=["-pthread", library])


def is_armed(pid):
    return any("sdtrace-arena" in mapping.path for mapping in procfs.mappings(pid))


def with_each_probe(cases):
    return {f"{case}_{name}": (case, name) for case in cases for name in PROBES}


class Young(Behaviour):
    """The first run of the program is armed as any command is, which makes its files known."""

    backends = ("jump",)

    def environment(self):
        return super().environment() | {"PLUGIN": str(plugin())}

    def begin(self, steps, probes=None, program=None, **options):
        words = PROBES[probes] if probes else [VISIT]
        return self.launch(words, [program or young(), *steps.split()], **options)

    def begin_attached(self, steps):
        target = self.start([young(), "attach", *steps.split()])
        self.ready(target)
        tracer = self.attach([VISIT], target.pid)
        target.send("")
        return target, tracer

    def ready(self, process):
        return int(process.out.expect(r"ready (\d+)\n")[1])

    def await_youth(self, process):
        pid = self.ready(process)
        procfs.wait_for_sleep(pid)
        self.assertEqual(is_armed(pid), not CAN_BE_YOUNG)
        return pid

    def assert_hits(self, trace, visits, loaded=LOADED):
        self.assertTrue(trace.stdout.endswith("done\n"), trace.stdout)
        self.assertEqual([hit["args"]["n"] for hit in trace.hits if "n" in hit["args"]], visits)
        self.assertEqual([row for row in trace.rows() if len(row) == 2], loaded)
        self.assertTrue(trace.summary["lost_exact"])


class Growing(Young):
    @each(with_each_probe(["exec", "spawn"]))
    def test_a_short_program_is_never_armed(self, case):
        how, probes = case
        tracer = self.begin(f"load {how} catch pause {how} pause", probes)
        for _ in range(2):
            self.await_youth(tracer)
            tracer.send("")
        self.assert_hits(self.finish(tracer), [], LOADED[:2])

    @x86_64_only
    @each(list(PROBES))
    def test_the_stops_of_a_short_program(self, probes):
        """The exec and each of two tripwires make a stop, the write two, and the exit one."""
        self.finish(self.begin("load exec", probes, env={"SDTRACE_DEBUG_LOG": "log"}))
        log = (self.dir / "log").read_text().rpartition("reports exec")[2]
        self.assertEqual(len(re.findall(r"thread \d+: \w+ -> stopped", log)), 6)

    @each(["catch", "block"])
    def test_the_first_hit_counts_whatever_has_become_of_signals(self, step):
        tracer = self.begin(f"exec {step} pause visit visit")
        self.await_youth(tracer)
        trace = self.finish(tracer)
        self.assert_hits(trace, [0, 1], [])
        self.assert_native(trace)

    @each(with_each_probe(["load", "fork", "thread", "many", "pipe", "map", "i386", "limit",
                           "no-memfd", "undumpable"]))
    def test_a_call_has_it_armed(self, case):
        step, probes = case
        tracer = self.begin(f"nnp exec pause {step} pause visit load", probes)
        self.await_youth(tracer)
        tracer.send("")
        pid = self.ready(tracer)
        self.assertTrue(step == "undumpable" or is_armed(pid))
        self.assert_hits(self.finish(tracer), [0] * (probes == "tripwires"))

    @each(list(PROBES))
    def test_a_filter_that_forbids_the_calls_of_jumps(self, probes):
        tracer = self.begin("nnp exec pause no-alarms visit load", probes)
        self.await_youth(tracer)
        self.assert_hits(self.finish(tracer), [0] * (probes == "tripwires"))

    @each(["no-alarms", "block"])
    def test_a_program_that_could_raise_no_alarm_is_armed_at_its_exec(self, step):
        self.assert_hits(self.finish(self.begin(f"nnp {step} exec visit")), [0], [])

    def test_so_is_one_that_could_run_out_of_descriptors(self):
        self.assert_hits(self.finish(self.begin("crowd exec fill visit")), [0], [])

    @x86_64_only
    def test_one_that_clears_the_trigger_is_warned_of_and_armed(self):
        trace = self.finish(self.begin("exec clear visit pause visit"), may_lose=True)
        self.assertIn("last byte of its stack", trace.stderr)
        self.assertEqual((trace.values("n"), trace.summary["lost_exact"]), ([1], False))

    @each({"root": "+sys_ptrace", "root_of_a_container": "-sys_ptrace"})
    def test_giving_up_root(self, capability):
        harness.need_root("to give it up")
        tracer = self.begin("exec pause setuid visit", privileged=True,
                            wrapper=[harness.need("setpriv"), f"--bounding-set={capability}"])
        self.await_youth(tracer)
        trace = self.finish(tracer)
        self.assert_hits(trace, [0], [])
        self.assert_native(trace)

    @each(list(PROBES))
    def test_it_is_let_go_for_ptrace(self, probes):
        tracer = self.begin("load spawn pause traceme visit", probes)
        self.await_youth(tracer)
        trace = self.finish(tracer)
        self.assertIn("is let go", trace.stderr)
        self.assertEqual((trace.stdout[-5:], trace.summary["lost_exact"]), ("done\n", False))

    def test_a_hit_in_a_resolver(self):
        trace = self.finish(self.begin("exec visit", program=young("-DRESOLVER=1", "-Wl,-z,now")))
        self.assert_hits(trace, [7, 7, 0], [])

    def test_a_call_in_a_resolver(self):
        tracer = self.begin("exec pause visit", program=young("-DRESOLVER=0", "-Wl,-z,now"))
        self.assertTrue(is_armed(self.ready(tracer)))
        self.assert_hits(self.finish(tracer), [0], [])

    def test_a_library_with_a_semaphore_is_armed_before_it_runs(self):
        tracer = self.begin("exec", "bare", program=young("-Wl,--no-as-needed", plugin()))
        self.assert_hits(self.finish(tracer), [], LOADED[:2] + LOADED)

    @each({"an_exit": 0, "a_kill": 128 + signal.SIGKILL})
    def test_its_end_is_reported_after(self, status):
        tracer = self.begin("exec pause")
        pid = self.await_youth(tracer)
        if status:
            os.kill(pid, signal.SIGKILL)
        trace = self.finish(tracer, status)
        self.assertEqual([record["pid"] for record in trace.of("exit")], [pid])

    def test_a_handler_s_hit(self):
        tracer = self.begin("exec catch pause visit")
        os.kill(self.await_youth(tracer), signal.SIGUSR1)
        self.assert_hits(self.finish(tracer), [0, 1], [])

    def test_job_control(self):
        tracer = self.begin("spawn pause visit")
        pid = self.await_youth(tracer)
        os.kill(pid, signal.SIGSTOP)
        harness.wait_until(lambda: is_armed(pid) and procfs.state(pid) == "t", "the stop")
        os.kill(pid, signal.SIGCONT)
        self.assert_hits(self.finish(tracer), [0], [])

    @x86_64_only
    @each({"a_hit": ("", [0, 1, 3, 7, 15]), "many_calls": ("many", [0, 16])})
    def test_a_program_is_young_less_and_less_often_after(self, case):
        (step, wanted), runs = case, 17
        tracer = self.begin(f"exec pause {step} visit " * runs)
        armed = []
        for _ in range(runs):
            armed.append(is_armed(self.ready(tracer)))
            tracer.send("")
        self.assertEqual([run for run in range(runs) if not armed[run]], wanted)
        self.assert_hits(self.finish(tracer), [0] * runs, [])


class Interruptions(Young):
    """SIGWINCH is ignored, and so only wakes a process that is traced."""

    def interrupt(self, how, target, tracer):
        pid = self.await_youth(target)
        if how == "signal":
            os.kill(pid, signal.SIGWINCH)
        else:
            self.detach(tracer)
            self.assertEqual(procfs.leftovers(pid), [])

    def end(self, how, target, tracer):
        target.close_input()
        self.assertEqual(target.wait(), 0, target.stderr)
        if how == "signal":
            self.assertEqual(self.finish(tracer).values("n"), [0])

    @each(["signal", "detach"])
    def test_a_timed_wait_goes_on(self, how):
        target, tracer = self.begin_attached("epoll exec wait pause visit")
        self.interrupt(how, target, tracer)
        self.end(how, target, tracer)

    @each(["signal", "detach"])
    def test_a_blocking_write_is_whole(self, how):
        os.mkfifo(self.dir / "fifo")
        harness.give(self.dir / "fifo")
        with open(os.open(self.dir / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
            target, tracer = self.begin_attached("exec flood visit")
            self.interrupt(how, target, tracer)
            os.set_blocking(fifo.fileno(), True)
            self.assertEqual(len(fifo.read()), 1 << 18)
        self.end(how, target, tracer)

    @each(["young", "grown"])
    def test_a_detach_leaves_nothing(self, age):
        target, tracer = self.begin_attached(f"exec {'visit fork' * (age == 'grown')} pause visit")
        pid = self.ready(target)
        self.detach(tracer)
        self.assertEqual(procfs.leftovers(pid) + procfs.leftovers(target.pid), [])
        self.end("detach", target, tracer)


class Deaths(Young, stress.Stress):
    def orphan(self, steps):
        """A young process whose tracer and monitor have been killed."""
        target, tracer = self.begin_attached(steps)
        os.kill(procfs.tracer(self.await_youth(target)), signal.SIGKILL)
        tracer.kill()
        harness.wait_until(lambda: not procfs.tracer(target.pid), "the monitor's end")
        return target

    @each({"a_hit": "visit visit", "a_filter": "no-alarms visit", "a_child": "fork visit load"})
    def test_tripwires_outlive_the_monitor(self, steps):
        target = self.orphan(f"nnp exec catch pause {steps}")
        target.close_input()
        self.assertEqual(target.wait(), 0, target.stderr)

    def test_a_later_attach_takes_them_out(self):
        target = self.orphan("exec catch pause visit visit pause")
        tracer = self.attach([VISIT], target.pid)
        target.send("")
        self.ready(target)
        trace = self.detach(tracer)
        self.assertEqual(trace.values("n"), [0, 1])
        self.assert_native(trace, 1)
        self.assertEqual([page for page in procfs.leftovers(target.pid) if "/ld-" not in page], [])

    def die_at(self, step, steps):
        """Returns how many steps the monitor had taken before the exec, and in all."""
        self.log.write_text("")
        harness.give(self.log)
        self.orders.write_text(f"any {step} -1 {self.log}\n")
        target = self.start([young(), "attach", *steps.split()])
        self.ready(target)
        tracer = self.start([self.prefix / "bin/sdt-trace", VISIT, "-p", target.pid],
                            env={"LD_LIBRARY_PATH": self.prefix / "lib"})
        harness.wait_until(lambda: tracer.ended() or "sdt-trace: tracing" in tracer.stderr,
                           "the start")
        first = self.log.stat().st_size
        target.close_input()
        self.assertEqual((target.wait(), target.stdout[-5:]), (0, "done\n"),
                         f"at step {step}: {target.stderr}")
        tracer.wait()
        harness.wait_until(self.orphans_are_gone, "the monitor to end")
        return first, self.log.stat().st_size

    @x86_64_only
    @each({"a_hit": "visit", "a_call": "pipe visit"})
    def test_both_die_at_any_step_of_a_youth(self, steps):
        self.prefix, self.orders, self.log = install_with_assassin(self)
        first, last = self.die_at(0, "exec catch")
        every = range(first, last + GROWTH_STEPS)
        for step in every if stress.LONG else self.random.sample(every, 6):
            self.die_at(step, f"exec catch {steps}")
