"""What tracing costs a target in memory, and how a trampoline reads the target's memory."""

import contextlib
import os
import re
import signal
import struct
import time
from pathlib import Path

import harness
import procfs
import puppet
from behaviour import MONITORED, Behaviour, each, only

KIB, MIB = 1 << 10, 1 << 20
WORK = "test:work(arg0)"
COUNT = ["--count", "test:work()"]


def size_of(pid, key):
    return int(procfs.status(pid)[key].split()[0]) * KIB


def in_rings(pid):
    """What is resident of them. The totals in `status` can lag behind."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    return KIB * sum(map(int, re.findall(r"sdtrace-rings.*?\nRss: +(\d+)", smaps, re.DOTALL)))


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        procfs.wait_for_state(pid, "T")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Frugal(Behaviour):
    backends = ("jump",)

    def target(self, *wrapper):
        target = self.start([*wrapper, harness.build("frugal.c", flags=["-pthread"])])
        target.out.expect("ready\n")
        return target

    def ask(self, target, command):
        target.send(command)
        return int(target.out.line())

    def assert_counted(self, tracer, target, fired):
        trace = self.detach(tracer)
        self.assert_native(trace)
        self.assertEqual(trace.summary["hits"], fired)
        self.assertEqual(procfs.leftovers(target.pid), [])


class AddressSpace(Frugal):
    def test_a_process_that_never_hits_gains_little(self):
        target = self.target()
        self.ask(target, "idle 300")
        before = size_of(target.pid, "VmSize")
        tracer = self.attach(COUNT, target.pid)
        self.assertLess(size_of(target.pid, "VmSize") - before, 2 * MIB)
        self.assert_counted(tracer, target, 0)

    @each(["before", "after"])
    def test_a_limit_keeps_its_worth_if_it_is_set(self, when):
        """`when` is relative to the attach. The backlog is more than the rings' share."""
        room, hits, probes = 20 * MIB, 6000, 32
        target = self.target()
        limit = f"limit {size_of(target.pid, 'VmSize') + room}"
        if when == "before":
            self.assertEqual(self.ask(target, limit), 0)
        tracer = self.attach(COUNT + COUNT[1:] * (probes - 1), target.pid)
        if when == "after":
            self.assertEqual(self.ask(target, limit), 0)
        with stopped(tracer.pid):
            self.ask(target, f"fire {hits}")
        self.assertEqual(self.ask(target, f"take {room * 7 // 8}"), 0)
        self.assert_counted(tracer, target, hits * probes)

    @each(["before", "after"])
    def test_memory_is_locked(self, when):
        """Rings then grow far past the limit on locked memory, and take none of it."""
        target = self.target("prlimit", f"--memlock={8 * MIB}")
        if when == "before" and self.ask(target, "lock"):
            self.skipTest("the target is too large to be locked")
        tracer = self.attach(COUNT, target.pid)
        if when == "after":
            self.assertEqual(self.ask(target, "lock"), 0)
        locked = size_of(target.pid, "VmLck")
        with stopped(tracer.pid):
            self.ask(target, "fire 600000")
        self.assertGreater(in_rings(target.pid), 8 * MIB)
        self.assertLessEqual(size_of(target.pid, "VmLck"), locked)
        self.assert_counted(tracer, target, 600_000)

    @each(["lock", "limit"])
    def test_rings_that_have_grown_give_way_to_a(self, command):
        """Their hits are still unread then, and are all delivered."""
        room, hits, probes = 20 * MIB, 20_000, 32
        target = self.target("prlimit", f"--memlock={8 * MIB}")
        limit = size_of(target.pid, "VmSize") + room
        tracer = self.attach(COUNT + COUNT[1:] * (probes - 1), target.pid)
        with stopped(tracer.pid):
            self.ask(target, f"fire {hits}")
            self.assertGreater(in_rings(target.pid), 8 * MIB)
            self.assertEqual(self.ask(target, f"{command} {limit}"), 0)
            if command == "limit":
                self.assertEqual(self.ask(target, f"take {room * 7 // 8}"), 0)
            self.ask(target, "fire 100")
        self.assert_counted(tracer, target, (hits + 100) * probes)


class Growth(Frugal):
    @only(*MONITORED)
    def test_a_ring_grows_while_the_reader_is_stopped(self):
        hits = harness.scaled(100_000)
        target = self.target()
        tracer = self.attach([WORK], target.pid)
        with stopped(tracer.pid):
            self.ask(target, f"fire {hits}")
        self.ask(target, "fire 10")
        self.assert_same(self.detach(tracer).values(), range(hits + 10))

    def test_it_holds_the_buffer_size_and_then_drops(self):
        record, buffer = 24, 256 * KIB
        target = self.target()
        tracer = self.attach(["--buffer", buffer, WORK], target.pid)
        with stopped(tracer.pid):
            self.ask(target, "fire 100000")
        trace = self.detach(tracer, may_lose=True)
        self.assert_same(trace.values(), range(100_000 - trace.lost))
        self.assertTrue(buffer <= len(trace.hits) * record <= 2 * buffer, len(trace.hits))

    def test_outgrown_rings_are_freed(self):
        target = self.target()
        tracer = self.attach(COUNT, target.pid)
        with stopped(tracer.pid):
            fired = self.ask(target, "crowd 4 20000")
            self.assertGreater(in_rings(target.pid), MIB)
            self.ask(target, "end")
        harness.wait_until(lambda: in_rings(target.pid) < MIB // 2, "their pages to go")
        self.assert_counted(tracer, target, fired)

    def test_busy_threads_need_little_while_the_reader_keeps_up(self):
        """It keeps up because the threads only go on once their hits have come through."""
        target = self.target()
        tracer = self.attach(["--interval", "0.01", *COUNT], target.pid)
        before, fired, counted = size_of(target.pid, "VmRSS"), 0, 0
        for command in ["crowd 8 20000"] + ["again"] * harness.scaled(20):
            fired += self.ask(target, command)
            while counted < fired:
                counted += self.next_record(tracer, "count")["count"]
        self.assertLess(size_of(target.pid, "VmRSS") - before, 16 * MIB)
        self.ask(target, "end")
        self.assert_counted(tracer, target, fired)

    def test_a_sandbox_that_forbids_growth_loses_nothing(self):
        target = self.target()
        tracer = self.attach([WORK], target.pid)
        self.assertEqual(self.ask(target, "forbid"), 0)
        with stopped(tracer.pid):
            self.ask(target, "fire 5000")
        self.ask(target, "fire 5000")
        fired = self.ask(target, "crowd 8 100")
        self.ask(target, "end")
        trace = self.detach(tracer)
        self.assert_same(trace.values(tid=target.pid), range(10_000))
        self.assertEqual(len(trace.hits), 10_000 + fired)

    @each({"dropping": [], "lossless": ["--lossless"]})
    def test_every_thread_of_a_crowd_gets_a_ring_when(self, options):
        count = harness.scaled(3000)
        target = self.target()
        tracer = self.attach([*options, WORK], target.pid)
        self.ask(target, f"crowd {count} 3")
        threads = set(procfs.threads(target.pid)) - {target.pid}
        self.ask(target, "end")
        numbers = {tid: [] for tid in threads}
        for hit in self.detach(tracer).hits:
            numbers[hit["tid"]].append(hit["args"]["arg0"])
        self.assert_same(list(numbers.values()), [[0, 1, 2]] * count)

    def test_a_crowd_that_leaves_one_by_one_is_not_left_waiting(self):
        """musl's threads exit in turn, so no later stop makes up for one that was overlooked."""
        count = harness.scaled(3000)
        tracer = self.launch(COUNT, [puppet.with_musl("frugal.c")])
        tracer.send(f"crowd {count} 1\nend")
        tracer.close_input()
        self.assertEqual(self.finish(tracer).summary["hits"], count)

    def test_a_crowd_needs_no_monitor_after_its_first_hits(self):
        """A thread that the index had no room for would stop at each of its hits."""
        count = harness.scaled(600)
        target = self.target()
        tracer = self.attach(COUNT, target.pid)
        fired = self.ask(target, f"crowd {count} 99")
        switches = [int(procfs.status(tid)["voluntary_ctxt_switches"])
                    for tid in procfs.threads(target.pid) if tid != target.pid]
        self.assertLess(max(switches), 50)
        self.ask(target, "end")
        self.assert_counted(tracer, target, fired)

    def test_a_target_survives_the_monitor_s_death_while_rings_grow(self):
        """The monitor is killed once the target has grown by so much, and is busy mapping more."""
        for growth in range(3, 3 + harness.scaled(20)):
            target = self.target()
            tracer = self.attach(COUNT + COUNT[1:] * 31, target.pid)
            monitor, before = procfs.tracer(target.pid), size_of(target.pid, "VmSize")
            with stopped(tracer.pid):
                target.send("crowd 16 5000")
                deadline = time.monotonic() + harness.DEADLINE
                while size_of(target.pid, "VmSize") < before + growth * MIB:
                    self.assertLess(time.monotonic(), deadline)
                os.kill(monitor, signal.SIGKILL)
            self.assertEqual(int(target.out.line()), 80_000)
            self.ask(target, "end")
            target.close_input()
            self.assertEqual(target.wait(), 0, target.stderr)
            tracer.wait()


class Charges(Frugal):
    def memory_group(self):
        """A control group of the test's own, and the file that says how much it has in use."""
        harness.need_root("make a control group")
        for root, usage in (("/sys/fs/cgroup/memory", "memory.usage_in_bytes"),
                            ("/sys/fs/cgroup", "memory.current")):
            group = Path(root) / f"sdtrace-test-{os.getpid()}"
            with contextlib.suppress(OSError):
                group.mkdir()
                if (group / usage).exists():
                    return group, group / usage
                group.rmdir()
        self.skipTest("there is no memory controller to use")

    def test_rings_are_not_charged_to_the_target(self):
        target = self.target()
        group, usage = self.memory_group()
        try:
            (group / "cgroup.procs").write_text(str(target.pid))
            tracer = self.attach(COUNT, target.pid)
            with stopped(tracer.pid):
                self.ask(target, "fire 1000000")
                self.assertGreater(in_rings(target.pid), 15 * MIB)
                self.assertLess(int(usage.read_text()), 2 * MIB)
            self.assert_counted(tracer, target, 1_000_000)
        finally:
            target.kill()
            target.wait()
            group.rmdir()


class Pages(Frugal):
    """The monitor is stopped for these hits, so one that faulted would never end."""

    FIELDS = "test:pointer(text=str(arg0), bytes=buf(arg0, 8), word=*arg0)"
    WORD = struct.unpack("Q", b"x" * 8)[0]

    def dispositions(self, target):
        status = procfs.status(target.pid)
        return [status[key] for key in ("SigBlk", "SigIgn", "SigCgt")]

    @each(["blocked", "ignored"])
    def test_bad_pointers_do_not_fault_while_the_signal_is(self, how):
        target = self.target()
        self.ask(target, f"hide {how}")
        before = self.dispositions(target)
        tracer = self.attach([self.FIELDS, "test:pointer(kept=arg0) if *arg0 != 0"], target.pid)
        with stopped(procfs.tracer(target.pid)):
            hole = self.ask(target, "point")
        self.assertEqual(self.dispositions(target), before)
        hits = self.detach(tracer).hits
        rows = [tuple(hit["args"].values()) for hit in hits if "text" in hit["args"]]
        self.assertEqual([(text, data is not None, word) for text, data, word in rows],
                         [("x" * 23, True, self.WORD), (None, True, self.WORD),
                          *[(None, False, None)] * 3] * 2)
        self.assertEqual([hit["args"]["kept"] for hit in hits if "kept" in hit["args"]],
                         [hole - os.sysconf("SC_PAGESIZE") - 3, hole - 16] * 2)

    def test_a_page_that_has_gone_faults_only_once(self):
        target = self.target()
        tracer = self.attach([self.FIELDS], target.pid)
        self.ask(target, "revoke")
        self.ask(target, "retry")
        with stopped(procfs.tracer(target.pid)):
            self.ask(target, "retry")
        trace = self.detach(tracer)
        self.assertEqual(trace.values("text"), ["x" * 20, None, None])
        self.assertEqual(trace.values("word"), [self.WORD, None, None])
