"""Targets that work against their tracer: by mistake, by their own limits, or on purpose."""

import re
import shutil
import signal
import subprocess

import behaviour
import harness
import procfs
import stress
from behaviour import MONITORED, OWN_FAILURE, USUAL, each, only


def program():
    return harness.build("hostile.c", flags=["-pthread"])


def call_numbers(*names):
    source = "#include <sys/syscall.h>\n" + " ".join(f"SYS_{name}" for name in names)
    text = subprocess.run(["gcc", "-E", "-P", "-xc", "-"], input=source, text=True, check=True,
                          capture_output=True, timeout=harness.DEADLINE).stdout
    return dict(zip(names, text.split()))


class Hostile(stress.Stress):
    def target(self, path=None, **options):
        target = self.start([path or program()], **options)
        target.out.expect("ready\n")
        return target

    def marker(self):
        return f"usdt:{program()}:test:hostile(arg0, text=str(arg1))"

    def ask(self, target, command):
        target.send(command)
        try:
            return int(target.out.line())
        except AssertionError as error:
            target.ended()
            self.fail(f"{command}: status {target.returncode}\n{target.stderr}{error}")

    def assert_ends_well(self, target):
        self.assertEqual(self.ask(target, "fire 2"), 2)
        target.close_input()
        self.assertEqual(target.wait(), 0, target.stderr)

    def assert_exact(self, tracer, target):
        self.assertEqual(self.ask(target, "fire 6"), 6)
        trace = self.detach(tracer)
        self.assertEqual(trace.values(probe="test:hostile"), [0, 1, 2] * 2, trace.stderr)
        return trace


class Scribbles(Hostile):
    backends = ("jump",)

    def scribble(self, part, seed, *options, buffer=4096):
        target = self.target()
        tracer = self.attach(["--buffer", buffer, *options, self.marker(),
                              "uretprobe:triple(retval, *retval)"], target.pid)
        for _ in range(2):
            self.ask(target, "fire 300")
            self.ask(target, f"scribble {part} {seed}")
        self.ask(target, "fire 300")
        tracer.kill(signal.SIGINT)
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        self.assertEqual(procfs.leftovers(target.pid), [])
        self.assert_ends_well(target)
        return behaviour.Trace(tracer.stdout, tracer)

    @each(["controls", "records", "everything"])
    def test_neither_side_is_hurt_by_writes_over_the(self, part):
        for _ in range(stress.size(1, 20)):
            self.scribble(part, 0)
            self.scribble(part, self.seed(), *self.random.choice([[], ["--stack"]]))
            self.scribble(part, self.seed(), buffer="1M")  # so that rings grow meanwhile

    @each(["controls", "records"])
    def test_a_lossless_target_does_not_wait_for_ever_after_writes_over_the(self, part):
        for _ in range(stress.size(1, 20)):
            self.scribble(part, 0, "--lossless")
            self.scribble(part, self.seed(), "--lossless")

    @each({"zeroes": 0, "noise": 2})
    def test_it_is_told_of(self, seed):
        trace = self.scribble("everything", seed)
        self.assertIn("overwritten its rings", str(trace.of("warning")))


class Filters(Hostile):
    def test_a_filter_that_kills_for_a_call_that_a_tracer_might_make(self):
        numbers = call_numbers("memfd_create", "mmap", "mprotect", "munmap", "madvise", "close",
                               "gettid", "getpid", "tgkill", "futex", "rt_sigprocmask",
                               "clock_gettime", "prctl", "ftruncate")
        count = stress.size(1 if self.in_kernel else 3, len(numbers))
        for name in self.random.sample(sorted(numbers), count):
            for privileged in {harness.IS_ROOT, self.in_kernel}:
                with self.subTest(name, privileged=privileged):
                    self.survive(f"forbid {numbers[name]}", privileged)

    @each(["confine", "strict"])
    def test_a_filter_from_before_the_attach(self, command):
        for privileged in {harness.IS_ROOT, self.in_kernel}:
            self.survive(command, privileged)

    def survive(self, command, privileged):
        target = self.target()
        if self.ask(target, command) < 0:
            self.skipTest("the kernel refuses the filter")
        options = [] if self.in_kernel else ["--lossless", "--stack"]
        self.assert_exact(self.attach([*options, self.marker()], target.pid, privileged=privileged),
                          target)
        self.assert_ends_well(target)

    @each(["confine", "strict"])
    def test_a_filter_from_after_the_attach(self, command):
        for privileged in {harness.IS_ROOT, self.in_kernel}:
            target = self.target()
            tracer = self.attach([self.marker()], target.pid, privileged=privileged)
            if self.ask(target, command) < 0:
                self.skipTest("the kernel refuses the filter")
            self.assert_exact(tracer, target)
            self.assert_ends_well(target)


class Limits(Hostile):
    backends = MONITORED

    @each({"next_to_no": 256 << 10, "little": 2 << 20, "some": 40 << 20, "much": 400 << 20})
    def test_a_target_keeps_most_of_its_room_with(self, room):
        target = self.target()
        self.assertEqual(self.ask(target, f"limit {room}"), 0)
        tracer = self.attach([self.marker()], target.pid)
        self.assertEqual(self.ask(target, f"take {room * 7 // 8}"), 0)
        self.assert_exact(tracer, target)
        if room < 16 << 20:  # too little for an instruction that has to run out of line
            result = self.call(self.sdt_trace("uprobe:triple+0", "-p", target.pid), OWN_FAILURE)
            self.assertIn("limit of its address space", result.stderr)
        self.assert_ends_well(target)

    @each(["first", "last"])
    def test_a_site_with_a_uprobe_whose_tracer_leaves(self, when):
        behaviour.need_backend("tracefs")
        target = self.target()
        other = self.start([harness.tool("sdt-trace"), "-b", "tracefs", "--json",
                            f"uprobe:{program()}:triple(arg0)", "-p", target.pid], privileged=True)
        other.err.expect("sdt-trace: tracing")
        tracer = self.attach(["uprobe:trip*()"], target.pid)
        self.ask(target, "fire 6")
        for process in (other, tracer) if when == "first" else (tracer, other):
            process.kill(signal.SIGINT)
            self.assertEqual(process.wait(), 0, process.stderr)
            self.ask(target, "fire 0")
        trace = behaviour.Trace(tracer.stdout, tracer)
        self.assertEqual(([hit["probe"] for hit in trace.hits], trace.sites["refused"]),
                         (["uprobe:triple_twice"] * 6, 1))
        self.assertEqual(behaviour.Trace(other.stdout, other).values(), [0, 1, 2] * 2)
        self.assertEqual(procfs.leftovers(target.pid), [])
        self.assert_ends_well(target)


class Unprivileged(Hostile):
    """The tracer is root, and the target is not."""

    def setUp(self):
        harness.need_root("act as two users")
        super().setUp()

    @only(*USUAL)
    def test_it_sees_no_other_process_s_hits(self):
        secret = f"secret{self.seed()}"
        spy, other = self.target(), self.target(privileged=True)
        descriptors = procfs.descriptors(spy.pid)
        tracer = self.attach(["--buffer", 4096, self.marker()], spy.pid, other.pid, privileged=True)
        self.ask(other, f"remember {secret}")
        self.ask(spy, "remember parent")
        self.assertEqual(self.ask(spy, f"seek {secret[::-1]}"), 0)
        self.assertEqual(self.ask(spy, "seek tnerap"), int(self.backend == "jump"))
        self.ask(spy, "fork")
        self.assertEqual(self.ask(spy, "seek tnerap"), 0)
        self.assertEqual(self.ask(spy, "quit"), 0)
        self.assertEqual(procfs.descriptors(spy.pid), descriptors)
        self.assertEqual(self.detach(tracer).values("text"), [secret, "parent"])

    @only("jump")
    def test_it_cannot_have_a_file_written_in_place_of_a_memfd(self):
        """The twin has to win a race, so the attach is repeated until the tracer has met that."""
        precious = self.dir / "precious"
        precious.write_text("only root may write this")

        def twin_wins():
            target = self.target()
            self.ask(target, f"swap {precious}")
            tracer = self.attach(["-v", "--no-follow", self.marker()], target.pid, privileged=True)
            self.ask(target, "fire 6")
            tracer.kill(signal.SIGINT)
            tracer.wait()
            self.assertEqual(precious.read_bytes(), b"only root may write this")
            self.assert_ends_well(target)
            return re.search("memfd|mmap failed", tracer.stderr)

        harness.wait_until(twin_wins, "the twin to swap a descriptor")

    def test_its_paths_and_names_stay_text(self):
        name = b"\n-:\x1b[ \""
        folder = self.dir / "a b\np:injected/event /bin/true:0x0 # %s\x1b[2J\\"
        folder.mkdir(parents=True)
        path = folder / "hostile"
        path.write_bytes(program().read_bytes().replace(b"test\0hostile\0", b"test\0" + name + b"\0"))
        path.chmod(0o755)
        target = self.target(path)
        tracer = self.attach(["test:*(arg0)"], target.pid, privileged=True)
        if self.backend == "tracefs":
            lines = self.call(["unshare", "-m", "sh", "-c", "mount -t tracefs none /sys/kernel/"
                               "tracing 2>&-; cat /sys/kernel/tracing/uprobe_events"],
                              privileged=True).stdout
            self.assertNotRegex(lines, "injected|\x1b")
        self.ask(target, "fire 2")
        trace = self.detach(tracer)
        self.assertEqual([hit["probe"] for hit in trace.hits], [f"test:{name.decode()}"] * 2)
        self.assertEqual({hit["file"].replace("\\012", "\n") for hit in trace.hits}, {str(path)})

        shown = self.start([harness.tool("sdt-trace"), "-v", "-b", self.backend, "test:*(arg0)",
                            "-p", target.pid], privileged=True)
        shown.err.expect("sdt-trace: tracing")
        self.ask(target, "fire 2")
        shown.kill(signal.SIGINT)
        self.assertEqual(shown.wait(), 0)
        self.assertNotRegex(shown.stdout + shown.stderr, re.compile("\x1b|^-:|^p:", re.MULTILINE))

    @only("jump")
    def test_the_monitor_is_not_looked_for_where_it_could_put_one(self):
        bare, trap = harness.scratch() / "bare", self.dir / "deep" / "er"
        shutil.copytree(harness.prefix(), bare, symlinks=True, ignore=shutil.ignore_patterns("libexec"))
        for place in ["", "libexec/sdtrace", "../libexec/sdtrace", "sdtrace"]:
            (trap / place).mkdir(parents=True, exist_ok=True)
            (trap / place / "sdtrace-monitor").write_text(f"#!/bin/sh\n: >{self.dir}/sprung\n")
            (trap / place / "sdtrace-monitor").chmod(0o755)
        target = self.target()
        result = self.call(["sdt-trace", "-b", "jump", "-d", 0.01, self.marker(), "-p", target.pid],
                           None, executable=bare / "bin" / "sdt-trace", cwd=trap, privileged=True,
                           env={"PATH": f".:{trap}", "LD_LIBRARY_PATH": bare / "lib"})
        self.assertFalse((self.dir / "sprung").exists())
        if result.returncode:  # and not if a monitor is installed
            self.assertIn("no sdtrace-monitor", result.stderr)

    def test_a_monitor_that_it_has_planted_is_not_run(self):
        bare = harness.scratch() / "bare"
        shutil.copytree(harness.prefix(), bare, symlinks=True)
        planted = bare / "libexec/sdtrace/sdtrace-monitor"
        planted.write_text(f"#!/bin/sh\n: >{self.dir}/sprung\n")
        harness.give(planted)
        self.call([bare / "bin/sdt-trace", "-b", "jump", "-d", 0.01, self.marker(), "-p",
                   self.target().pid], None, privileged=True, env={"LD_LIBRARY_PATH": bare / "lib"})
        self.assertFalse((self.dir / "sprung").exists())
