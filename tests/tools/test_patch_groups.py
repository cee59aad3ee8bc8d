"""Sites with no room of their own become jumps, with the support of patches around them.

The truth is the list of instructions that the target finds by single-stepping itself, untraced.
"""

import collections
import itertools
import os
import re
import shutil
import signal

import disassembly
import harness
import procfs
from behaviour import Behaviour, each, x86_64_only

SOURCE = harness.TARGETS / "x86_64" / "cramped.S"
SHAPES = re.findall(r"^SHAPE (\w+)$", SOURCE.read_text(), re.MULTILINE)


def build(*flags):
    return harness.build("x86_64/cramped.c", SOURCE,
                         flags=["-no-pie", "-pthread", "-rdynamic", "-mno-red-zone", *flags])


@x86_64_only
class Groups(Behaviour):
    backends = ("jump",)

    def setUp(self):
        super().setUp()
        self.program = build("-s")
        self.sites = {name.removeprefix("site_"): address for name, (address, _)
                      in disassembly.symbols(build()).items() if name.startswith("site_")}
        self.target = self.start([self.program])
        self.target.out.expect("^ready\n")
        self.ask("steps")
        self.calls = collections.defaultdict(list)
        for call, pc in re.findall(r"^step (\d+) (\d+)", self.target.stdout, re.MULTILINE):
            self.calls[call].append(int(pc))
        self.steps = [pc for call in self.calls.values() for pc in call]

    def ask(self, command):
        self.target.send(command)
        return int(self.target.out.expect(r"^(-?\d+)\n")[1])

    def words(self, shapes):
        return ["-v", "--count", "--lossless",
                *(f"uprobe:{self.program}:{self.sites[shape]:#x}" for shape in shapes)]

    def arm(self, shapes=SHAPES, *more):
        return self.attach([*self.words(shapes), *more], self.target.pid)

    def check(self, tracer, steps, times=1, shapes=SHAPES):
        """Detaches. Each site was a jump, and has a hit for each time that it is in `steps`."""
        trace = self.detach(tracer)
        ran = collections.Counter(steps)
        hits = {row["probe"]: row["count"] for row in trace.of("count")}
        self.assertEqual({shape: hits.get(f"uprobe:{self.sites[shape]:#x}", 0) for shape in shapes},
                         {shape: ran[self.sites[shape]] * times for shape in shapes})
        self.assert_native(trace)
        self.ask("run")
        return hits

    def assert_restored(self):
        self.assertEqual(procfs.leftovers(self.target.pid), [])

    @each(SHAPES)
    def test_alone(self, shape):
        self.assertIn(self.sites[shape], self.steps)
        tracer = self.arm([shape])
        self.ask("run")
        self.check(tracer, self.steps, shapes=[shape])
        self.assert_restored()

    def test_in_threads_under_signals(self):
        tracer = self.arm()
        self.ask("spin")
        self.ask(f"pester {harness.scaled(400)}")
        self.check(tracer, self.steps, self.ask("rest"))

    def test_in_a_child(self):
        tracer = self.arm()
        self.ask("fork")
        self.check(tracer, self.steps)

    def test_with_a_signal_frame_at_every_instruction(self):
        self.assertEqual(self.ask("park"), len(self.steps))
        tracer = self.arm()
        self.ask("release")
        self.check(tracer, [pc for call in self.calls.values() for start in range(len(call))
                            for pc in call[start:]])

    def test_signal_frames_outlast_an_attach(self):
        self.ask("park")
        self.check(self.arm(), [])
        tracer = self.arm(SHAPES[::2])
        self.check(tracer, [], shapes=SHAPES[::2])
        self.ask("release")
        self.assert_restored()

    def test_attaches_to_busy_threads_reuse_the_arena(self):
        def arena():
            return [procfs.read(self.target.pid, m.start + 12, 4)  # the size of a chunk's front
                    for m in procfs.mappings(self.target.pid) if "sdtrace-arena" in m.path]

        self.check(self.arm(), [])
        before = arena()
        self.ask("spin")
        for _ in range(5):
            tracer = self.arm()
            self.ask("pester 4")
            self.assert_native(self.detach(tracer))
            self.assert_restored()
        self.ask("rest")
        self.assertEqual(arena(), before)

    def test_a_group_is_planned_again_for_a_new_return_address(self):
        tracer = self.arm(SHAPES, f"uretprobe:{self.program}:leap()")
        self.ask("run")
        self.ask("run")
        hits = self.check(tracer, self.steps, 2)
        self.assertEqual(hits["uretprobe:leap"],
                         2 * self.steps.count(disassembly.symbols(build())["leap"][0]))
        self.assert_restored()

    def test_a_handler_skips_a_faulting_instruction_that_leads_to_the_site(self):
        untraced = self.ask("fault")
        tracer = self.arm(["faulting"])
        self.assertIn("(1 jump)", tracer.stderr)
        self.assertEqual([self.ask("fault"), self.ask("fault")], [untraced] * 2)
        self.assertEqual(self.detach(tracer).summary["hits"], 2 * 4)
        self.assert_restored()

    def is_killed_at_write(self, step):
        """Attaches and detaches. The monitor is killed before that write, if it makes so many."""
        log, monitor = self.dir / "log", self.dir / "libexec" / "sdtrace" / "sdtrace-monitor"
        if not monitor.exists():  # the library runs the monitor that lies beside it
            monitor.parent.mkdir(parents=True)
            (self.dir / "lib").mkdir()
            shutil.copy(harness.prefix() / "lib" / "libsdtrace.so.1", self.dir / "lib")
            assassin = harness.build("../stress/assassin.c", flags=["-shared", "-fPIC"])
            monitor.write_text('#!/bin/sh\nASAN_OPTIONS="$ASAN_OPTIONS:verify_asan_link_order=0" '
                               f"LD_PRELOAD={assassin} exec {harness.tool('sdtrace-monitor')}\n")
            monitor.chmod(0o755)
        log.write_text("")
        tracer = self.start(self.sdt_trace(*self.words(SHAPES), "-p", self.target.pid),
                            env={"LD_LIBRARY_PATH": str(self.dir / "lib"),
                                 "ASSASSIN": f"writes {step} 0 {harness.give(log)}"})
        harness.wait_until(lambda: tracer.ended() or "sdt-trace: tracing" in tracer.stderr,
                           "the attach")
        tracer.kill(signal.SIGINT)
        tracer.wait()
        self.wait_for_monitor()
        return "k" in log.read_text()

    def wait_for_monitor(self):
        harness.wait_until(lambda: not procfs.tracer(self.target.pid), "the monitor to end")

    def kill_armed_monitor(self):
        tracer = self.arm()
        os.kill(procfs.tracer(self.target.pid), signal.SIGKILL)
        tracer.wait()
        self.wait_for_monitor()

    def check_what_is_left(self):
        """The program runs on, and the next monitor can take out the rest."""
        self.ask("run")
        if any(str(self.program) in page for page in procfs.patches(self.target.pid)):
            tracer = self.arm()
            self.ask("run")
            self.check(tracer, self.steps)
            self.assertFalse([page for page in procfs.patches(self.target.pid)
                              if str(self.program) in page])

    def test_the_monitor_dies_at_each_write(self):
        steps = itertools.count(1)
        while self.is_killed_at_write(next(steps)):
            self.check_what_is_left()
        self.assertGreater(next(steps), 20)

    def test_a_second_monitor_dies_while_it_takes_out_the_groups_of_the_first(self):
        """It begins with the later stages, which are fewer than this."""
        for step in range(1, 8):
            self.kill_armed_monitor()
            self.assertTrue(self.is_killed_at_write(step))
            self.check_what_is_left()

    def test_a_later_attach_finds_signal_frames_at_borrowed_bytes(self):
        """With no monitor to take them out, threads are parked all over a dead one's code."""
        self.kill_armed_monitor()
        self.ask("steps")
        self.ask("park")
        self.check(self.arm(["bypassed"]), [], shapes=["bypassed"])
        self.ask("release")


@x86_64_only
class WithoutBounds(Behaviour):
    """Code whose symbols have no size, and which has no unwind entries."""

    backends = ("jump",)

    def test_the_stubs_of_libstapsdt(self):
        library = harness.build("x86_64/stubs.S", flags=["-shared", "-nostdlib"], name="stubs.so")
        program = harness.build("x86_64/stubs.c", flags=[library])
        trace = self.trace(["test:first", "test:third"], [program])
        self.assertEqual((trace.stdout, trace.values()), ("10\n12\n", [10, 12]))
        self.assert_native(trace, 2)

    def test_the_functions_that_start_a_program(self):
        names = ["_init", "_fini", "frame_dummy", "register_tm_clones", "deregister_tm_clones",
                 "__do_global_dtors_aux"]
        program = build()
        trace = self.trace([f"{kind}:{program}:{name}()" for name in names
                            for kind in ("uprobe", "uretprobe")], [program])
        self.assertEqual(collections.Counter(hit["probe"].split(":")[1] for hit in trace.hits),
                         dict.fromkeys(names, 2))
        self.assert_native(trace)
