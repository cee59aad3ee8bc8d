"""What only the kernel's backends do."""

import contextlib
import ctypes
import os
import re
import signal
import struct
import subprocess
import unittest
from pathlib import Path

import disassembly
import elf
import harness
import machine
import markers
import procfs
import puppet as puppets
from behaviour import (EVERY, KERNEL, MONITORED, OWN_FAILURE, Behaviour, Trace, each, need_backend,
                       only, x86_64_only)
from puppet import GUARDED, PuppetBehaviour

LIBC = ctypes.CDLL(None, use_errno=True)
PTRACE_SEIZE = 0x4206
PERF_EVENT_OPEN = machine.pick(x86_64=298, aarch64=241)
MOUNT_TRACEFS = ["unshare", "-m", "sh", "-ec",
                 'mountpoint -q "$0" || mount -t tracefs none "$0"; exec "$@"',
                 "/sys/kernel/tracing"]
EVENTS = "/sys/kernel/tracing/uprobe_events"

AWKWARD = {"lld": ["-fuse-ld=lld"], "mold": ["-fuse-ld=mold"],
           "bss": ['-DSEMAPHORE_SECTION=".bss.semaphores"']}
LIFE = ["resolver", "constructor", "call", "destructor"]


def tick():
    return harness.build(harness.SOURCE / "examples" / "tick.c", flags=[markers.INCLUDE])


def in_tracefs(*argv):
    """Runs a command where tracefs is mounted, in a mount namespace of its own."""
    return subprocess.run([*MOUNT_TRACEFS, *argv], check=True, capture_output=True, text=True,
                          timeout=harness.DEADLINE).stdout


def definitions(group):
    """The kernel lists by position, and skips lines if any go meanwhile. So two reads must agree."""
    def steady():
        first, second = in_tracefs("sh", "-c", 'cat "$0"; echo =; cat "$0"', EVENTS).split("=\n")
        return first == second and [first]

    [listing] = harness.wait_until(steady, "a steady listing of uprobe_events")
    return [line for line in listing.splitlines() if f":{group}/" in line]


def group_of(pid):
    """A tracer's group is named after the byte that it has locked."""
    facts = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return f"sdtrace_{int(re.search(r'^lock:.* OFDLCK .* ([0-9]+)$', facts, re.M)[1]):015x}"


def monitors():
    return [pid for pid in harness.children(os.getpid())
            if Path(f"/proc/{pid}/comm").read_text() == "sdtrace-monitor\n"]


def warnings(trace):
    return "\n".join(record["message"] for record in trace.of("warning"))


def site_of(program, name):
    """Its file offset, which in a PIE that bfd has linked is its address."""
    [address] = [note.address for note in elf.notes(program) if note.name == name]
    return address


@contextlib.contextmanager
def foreign_uprobe(path, offset, pid, semaphore=0):
    """Another tool's, with that ref_ctr_offset."""
    name = ctypes.create_string_buffer(os.fsencode(path))
    kind = int(Path("/sys/bus/event_source/devices/uprobe/type").read_text())
    attributes = struct.pack("IIQ40xQQ56x", kind, 128, semaphore << 32,
                             ctypes.addressof(name), offset)
    fd = LIBC.syscall(PERF_EVENT_OPEN, attributes, pid, -1, -1, 8)
    assert fd >= 0, os.strerror(ctypes.get_errno())
    try:
        yield
    finally:
        os.close(fd)


class Everywhere(Behaviour):
    backends = EVERY

    def test_tick_counts_both_markers_alike(self):
        trace = self.trace(["--count", "tick:*"], [tick(), 1000])
        self.assertEqual({row["probe"]: row["count"] for row in trace.of("count")},
                         {"tick:plain": 1000, "tick:guarded": 1000})
        self.assertEqual(trace.stdout, "1000 rounds, 1000 described\n")
        self.assert_native(trace, 2)

    def test_order_across_cpus_and_siblings_that_end(self):
        trace = self.trace(["test:step"], [harness.build("migrant.c"), 40, 6], roams=True)
        self.assertEqual(sorted(trace.values(pid=fork["child"]) for fork in trace.of("fork")),
                         [list(range(40 * child)) for child in range(1, 7)])

    def test_a_thread_that_is_moved_during_hits(self):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("needs two CPUs")
        program = harness.build("herded.c", flags=["-pthread"])
        trace = self.trace(["--count", "test:step()"], [program, 100], may_lose=True, roams=True)
        if self.backend == "perf" and not trace.summary["lost_exact"]:
            self.assertRegex(warnings(trace), "changed CPU at test:step.* use tracefs")
        else:
            self.assertEqual(trace.summary["hits"] + trace.summary["lost"], int(trace.stdout))
            self.assertTrue(trace.summary["lost_exact"])


class Kernel(PuppetBehaviour):
    backends = KERNEL

    def test_a_target_is_never_stopped_and_keeps_its_debugger(self):
        puppet = self.puppet()
        procfs.wait_for_sleep(puppet.pid)
        self.assertEqual(LIBC.ptrace(PTRACE_SEIZE, puppet.pid, None, None), 0)
        before = procfs.status(puppet.pid)["voluntary_ctxt_switches"]
        tracer = self.attach([GUARDED], puppet.pid)
        self.assertEqual(procfs.status(puppet.pid)["voluntary_ctxt_switches"], before)
        fired = puppet.fire(5)
        self.assertEqual(self.detach(tracer).values(), fired)
        self.assertEqual(procfs.leftovers(puppet.pid), [f"thread {puppet.pid} is traced"])
        self.assertEqual(puppet.semaphore(), 0)

    def test_a_command_is_let_go_once_loaded(self):
        puppet = self.launch_puppet([GUARDED])
        self.assertEqual((procfs.tracer(puppet.pid), puppet.semaphore()), (0, 1))
        self.finish(puppet.process)

    @each({"plain": [], "lld": AWKWARD["lld"]})
    def test_sigkill_restores_the_target(self, flags):
        puppet = self.puppet(puppets.program(*flags))
        tracer = self.attach([GUARDED], puppet.pid)
        self.assertEqual(puppet.semaphore(), 1)
        self.assertNotEqual(procfs.patches(puppet.pid), [])
        tracer.kill()
        tracer.wait()
        harness.wait_until(lambda: all(map(procfs.is_gone, monitors())), "the monitor to end")
        self.assert_clean(puppet)

    @each(AWKWARD)
    def test_semaphore_that_the_kernel_gets_wrong(self, flags):
        """In a process that runs, in one that it starts, and in a library that comes later."""
        library = puppets.plugin(*flags)
        puppet = self.puppet(puppets.program(*flags))
        parent = puppet.pid
        puppet.semaphore(+2)
        tracer = self.attach([GUARDED, f"usdt:{library}:test:plugin(stage=str(arg0))"], parent)
        self.assertEqual(puppet.semaphore(), 3)
        fired = puppet.fire(3)
        puppet.become("spawn")
        fired += puppet.fire(100)
        puppet.load(library)
        self.assertEqual(puppet.call(1), 1)
        trace = self.detach(tracer)
        self.assertEqual(trace.values(probe=GUARDED), fired)
        self.assertEqual(len(trace.select(probe="test:plugin")), len(LIFE) - 1)
        self.assertEqual(puppet.call(1), 0)
        self.assert_clean(puppet)
        puppet.ask("exit 0", "exited 0")
        self.assertEqual(puppet.semaphore(), 2)

    @only("tracefs")
    def test_a_library_named_by_its_path_is_exact(self):
        library = puppets.plugin()
        puppet = self.launch_puppet([f"usdt:{library}:test:plugin(stage=str(arg0))"])
        for _ in range(2):
            puppet.load(library)
            puppet.call(1)
            puppet.ask("dlclose")
        trace = self.finish(puppet.process)
        self.assertEqual((trace.values("stage"), warnings(trace)), (LIFE * 2, ""))
        self.assertTrue(trace.summary["lost_exact"])

    def load_late(self, puppet, library):
        puppet.load(library)
        harness.wait_until(lambda: puppet.call(0), "the semaphore")

    @each({"plain": [], "lld": AWKWARD["lld"]})
    def test_a_file_found_later_is_armed_with_a_warning(self, flags):
        puppet = self.puppet()
        tracer = self.attach(["--wait", "test:plugin()"], puppet.pid)
        self.load_late(puppet, puppets.plugin(*flags))
        self.assertRegex(self.next_record(tracer, "warning")["message"], "libplugin.so .*late")
        puppet.call(7)
        trace = self.detach(tracer)
        self.assertIn(len(trace.hits), range(7, 10), "the resolver and constructor may be missed")
        self.assertFalse(trace.summary["lost_exact"])
        self.assertEqual(puppet.call(0), 0)

    @only("tracefs")
    def test_a_file_that_changes_in_place_is_armed_afresh(self):
        library = harness.readable(puppets.plugin())
        puppet = self.puppet()
        with open(library, "ab") as file:  # a file that has a writer gets no lease
            tracer = self.attach([f"usdt:{library}:test:plugin()"], puppet.pid)
            file.write(b"\0")
        puppet.load(library)
        self.assertIn("rewritten in place", self.next_record(tracer, "warning")["message"])
        self.assertIn("armed late", self.next_record(tracer, "warning")["message"])
        puppet.call(50)
        self.assertIn(len(self.detach(tracer).hits), range(50, 53))

    def test_other_processes_of_the_file_are_not_reported(self):
        puppet, bystander = self.puppet(), self.puppet()
        tracer = self.attach(["test:tick(arg0)"], puppet.pid)
        bystander.fire(9)
        fired = puppet.fire(2)
        self.assertEqual(self.detach(tracer).values(), fired)
        self.assert_clean(bystander)

    def test_a_clash_of_semaphores_costs_only_that_site(self):
        program = harness.readable(puppets.program())
        puppet = self.puppet(program)
        with foreign_uprobe(program, site_of(program, "guarded"), puppet.pid):
            tracer = self.attach(["test:*()"], puppet.pid)
            puppet.fire(3)
            trace = self.detach(tracer)
        self.assertRegex(trace.stderr, r"test:guarded .*refused: another tool .*ref_ctr_offset")
        self.assertEqual(trace.sites["refused"], 1)
        self.assertEqual(len(trace.select(probe="test:tick")), 3)
        self.assert_clean(puppet)

    @each(MONITORED)
    def test_a_site_that_another_tracer_has_patched_is_refused(self, other):
        puppet = self.puppet(harness.readable(puppets.program()))
        first = self.start([harness.tool("sdt-trace"), "-b", other, "--json", GUARDED, "-p",
                            puppet.pid])
        first.err.expect("^sdt-trace: tracing")
        fired = puppet.fire(3)
        second = self.call(self.sdt_trace(GUARDED, "-p", puppet.pid), OWN_FAILURE)
        self.assertRegex(second.stderr, "test:guarded .*refused: another tracer has patched")
        fired += puppet.fire(2)
        first.kill(signal.SIGINT)
        self.assertEqual(first.wait(), 0)
        self.assertEqual(Trace(first.stdout, first).values(), fired)
        self.assert_clean(puppet)

    def test_our_own_arena_is_never_warned_of(self):
        """The command has the arena from its launch, and is gone before its news is read."""
        puppet = self.launch_puppet(["test:*()"])
        self.assertIn("sdtrace-arena", Path(f"/proc/{puppet.pid}/maps").read_text())
        self.finish(puppet.process)
        for _ in range(10):
            trace = self.trace(["test:*()"], [puppets.program(), "exit 0"])
            self.assertEqual((warnings(trace), trace.summary["lost_exact"]), ("", True))

    def test_a_command_that_its_loader_rejects_keeps_its_status(self):
        library = harness.readable(puppets.plugin())
        program = harness.build("early.c", flags=["-Wl,--no-as-needed", library])
        library.unlink()
        self.assertNotIn("no marker matches", self.trace(["test:early"], [program], 127).stderr)

    def test_moved_code_is_refused(self):
        puppet = self.puppet(puppets.program(harness.TARGETS / "moves_at_start.c"))
        result = self.call(self.sdt_trace(GUARDED, "-p", puppet.pid), OWN_FAILURE)
        self.assertRegex(result.stderr, "test:guarded .*refused: .*anonymous memory")
        self.assertEqual((puppet.semaphore(), puppet.fire(1)), (0, [0]))

    def test_moved_code_in_one_of_two_processes_is_warned_of(self):
        program = harness.readable(puppets.program(harness.TARGETS / "moves_at_start.c"))
        moved, plain = self.puppet(program), self.puppet(program, env={"STAY": "1"})
        for words in ([GUARDED, "-p", moved.pid, "-p", plain.pid],
                      ["--all", f"usdt:{program}:{GUARDED}"]):
            tracer = self.attach(words)
            fired = plain.fire(3)
            moved.fire(2)
            trace = self.detach(tracer)
            self.assertEqual((trace.values(), trace.summary["lost_exact"]), (fired, False))
            self.assertRegex(warnings(trace), f"^process {moved.pid} has moved code [^\\n]*$")

    def test_a_call_is_refused_under_a_shadow_stack(self):
        """Few processors have one, so the tracer is shown a status file that says so."""
        if harness.MACHINE != "x86_64":
            self.skipTest("only x86-64 shows it in /proc")
        program = harness.readable(puppets.program())
        puppet = self.puppet(program)
        real, status = Path(f"/proc/{puppet.pid}/status"), self.dir / "status"
        status.write_text(re.sub("x86_Thread_features:.*\n", "", real.read_text())
                          + "x86_Thread_features:\tshstk\n")
        result = self.call(["unshare", "-m", "sh", "-ec", 'mount --bind "$0" "$1"; shift; exec "$@"',
                            status, real, *self.sdt_trace("-v", "-d", "0.01", "-p", puppet.pid,
                                                          f"uprobe:{program}:block_signals+*")])
        listing = self.call(["objdump", "--disassemble=block_signals", program]).stdout
        calls = re.findall(r"^ *(\w+):.*\tcall ", listing, re.M)
        self.assertTrue(calls)
        self.assertEqual(re.findall(r" at 0x(\w+) .*refused: .*shadow stack", result.stderr), calls)

    def test_a_file_that_is_gone_with_its_process_is_warned_of(self):
        library = harness.readable(puppets.plugin())
        puppet = self.puppet()
        tracer = self.attach(["test:*()"], puppet.pid)
        tracer.kill(signal.SIGSTOP)
        tracer.wait_for_stop()
        puppet.become("fork")
        puppet.load(library)
        puppet.ask("exit 0", "exited 0")
        library.unlink()
        tracer.kill(signal.SIGCONT)
        self.assertRegex(self.next_record(tracer, "warning")["message"], "libplugin.so was gone")
        self.assertFalse(self.detach(tracer).summary["lost_exact"])

    @only("tracefs")
    def test_no_instruction_is_refused_in_silence(self):
        hits, taken, reasons = machine.pick(
            x86_64=(4, 4, ["prefix"] * 3 + ["vector"] * 2 + [""]),
            aarch64=(4, 4, ["the pc", "system", "hint", "the pc", "system calls", "system",
                            "exclusive", "branch", *["authentication"] * 2, *["address"] * 3,
                            "traps"]))
        program = harness.build(machine.own("awkward.S"))
        trace = self.trace(["-v", f"uprobe:{program}:awkward+*"], [program])
        self.assertEqual((len(trace.hits), trace.sites["uprobe"], trace.sites["refused"]),
                         (hits, taken, len(reasons)), trace.stderr)
        self.assertEqual(taken + len(reasons), len(disassembly.function(program, "awkward")))
        for (_, reason), wanted in zip(sorted(trace.refusals.items()), reasons, strict=True):
            self.assertIn(wanted, reason)

    @only("tracefs")
    @x86_64_only
    def test_the_long_nop_is_used_if_the_kernel_takes_it(self):
        program = harness.readable(tick())
        site = site_of(program, "plain")
        process = self.start([program, 1 << 60])
        base = harness.wait_until(
            lambda: [m.start for m in procfs.mappings(process.pid) if m.path == str(program)],
            "the exec")[0]
        try:
            with foreign_uprobe(program, site + 1, process.pid):
                is_taken = True
        except AssertionError:
            is_taken = False
        process.kill(signal.SIGSTOP)
        process.wait_for_stop()
        tracer = self.attach(["--count", "-n", 1000, "tick:plain(pc=%rip)"], process.pid)
        self.assertEqual(procfs.read(process.pid, base + site, 1), b"\x90" if is_taken else b"\xcc")
        self.assertEqual(procfs.read(process.pid, base + site + 1, 1) != b"\x66", is_taken)
        process.kill(signal.SIGCONT)
        counts = self.finish(tracer, may_lose=True).of("count")
        self.assertEqual([row["args"] for row in counts], [{"pc": base + site}])

    @only("tracefs")
    @unittest.skipIf(harness.EMULATED, "an emulated machine is too slow to earn the hint")
    def test_jump_is_suggested_at_a_high_rate(self):
        """The hits' own times say whether the hint was earned, however fast the machine is."""
        lap = 50000
        target = self.start([tick(), 1 << 60])
        tracer = self.attach(["-n", 2 * lap + 1, "tick:plain()"], target.pid)
        trace = self.finish(tracer, may_lose=True)
        first, second, third = (hit["time"] for hit in trace.hits[::lap])
        self.assertEqual(len(re.findall("hint: .* -b jump", trace.stderr)),
                         int(min(second - first, third - second) < 10**9))

    @only("tracefs")
    @x86_64_only
    @each({"known": [], "unknown": ["setarch", "--uname-2.6"]})
    def test_zeroes_are_told_from_holes_where_the_kernel_is(self, wrapper):
        """The target says what a string is at each place around the edges of a page of zeroes."""
        trace = self.trace(["test:edge(str(arg0))"], [harness.build("zero_pages.c")],
                           wrapper=wrapper)
        wanted = [None if line == "-" else line for line in trace.stdout.splitlines()]
        got = [row[0] for row in trace.rows()]
        if "" not in got:
            self.assertLess(tuple(map(int, os.uname().release.split(".")[:2])), (6, 5))
            self.skipTest("this kernel does not show where a fetch stops")
        self.assert_same(got, wanted)

    @only("perf")
    def test_fields_come_from_registers_and_the_stack(self):
        program = harness.build("values.c")
        [hit] = self.trace([f"test:record(n=hex(arg1), top=*{machine.SP}, far=*arg1, "
                            f"low=*({machine.SP} - 8))"], [program, "record"]).hits
        self.assertEqual(hit["args"]["n"], "0x1234567890abcdef")
        self.assertIsInstance(hit["args"]["top"], int)
        self.assertEqual(hit["errors"].keys(), {"far", "low"})
        self.assertEqual(hit["errors"]["far"], "address 0x1234567890abcdef is not in the sample")
        self.assertIn("above the stack pointer", hit["errors"]["low"])

    @only("tracefs")
    def test_a_privileged_exec_is_warned_of(self):
        program = harness.readable(puppets.program())
        os.chown(program, 1, 1)
        program.chmod(0o4755)
        if os.statvfs(program).f_flag & os.ST_NOSUID:
            self.skipTest("the folder for tests is mounted nosuid")
        puppet = self.puppet()
        tracer = self.attach([GUARDED], puppet.pid)
        puppet.become(f"exec {program}")
        self.assertIn("set-uid", self.next_record(tracer, "warning")["message"])
        self.assertFalse(self.detach(tracer).summary["lost_exact"])

    def refused(self, wrapper, *words):
        puppet = self.puppet()
        puppet.hire(*["pace"] * 8)
        result = self.call([*wrapper, *self.sdt_trace(*words, "-p", puppet.pid)], OWN_FAILURE)
        self.assert_clean(puppet)
        self.assertNotIn(f":{site_of(puppets.program(), 'twin'):#018x}(", in_tracefs("cat", EVENTS))
        return result.stderr

    def test_out_of_descriptors(self):
        """There are enough for the first probes, which then have to be taken out again."""
        limit = 24 + 22 * os.cpu_count() if self.backend == "tracefs" else 20 + 12 * os.cpu_count()
        self.assertRegex(self.refused(["prlimit", f"--nofile={limit}"], *["test:twin"] * 12),
                         f"out of descriptors.* {limit} with ulimit -n")

    def test_out_of_locked_memory(self):
        wrapper = ["setpriv", "--bounding-set=-ipc_lock", "prlimit", "--memlock=65536"]
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 0:
            self.skipTest("kernel.perf_event_paranoid lifts the limit")
        self.assertRegex(self.refused(wrapper, "--buffer", "64M", "test:twin"),
                         "out of locked memory; use a smaller buffer")

    def test_lossless_is_refused(self):
        self.assertIn("use jump or ptrace", self.refused([], "--lossless", "test:twin"))


class All(PuppetBehaviour):
    backends = KERNEL

    def test_processes_now_and_later(self):
        program = harness.readable(puppets.program())
        early = self.puppet(program)
        tracer = self.attach(["--all", f"usdt:{program}:{GUARDED}"])
        late, other = self.puppet(program), self.puppet()
        fired = {early.pid: early.fire(2), late.pid: late.fire(3)}
        self.assert_clean(other)
        trace = self.detach(tracer)
        self.assertEqual({hit["pid"]: trace.values(pid=hit["pid"]) for hit in trace.hits}, fired)
        self.assert_clean(early)
        self.assert_clean(late)

    def test_a_semaphore_that_cannot_be_raised_is_warned_of(self):
        program = harness.readable(puppets.program(*AWKWARD["lld"]))
        tracer = self.attach(["--all", f"usdt:{program}:{GUARDED}"])
        puppet = self.puppet(program)
        self.assertRegex(warnings(self.detach(tracer)), "test:guarded .* semaphore.* lld")
        self.assert_clean(puppet)

    def test_a_program_that_is_overwritten_never_runs_with_the_old_uprobes(self):
        program, successor = harness.readable(puppets.program()), puppets.program("-O1")
        tracer = self.attach(["--all", f"usdt:{program}:{GUARDED}"])
        self.call(["cp", successor, program])
        self.assertIn("being rewritten", self.next_record(tracer, "warning")["message"])
        puppet = self.puppet(program)
        harness.wait_until(lambda: puppet.fire(1) and '"hit"' in tracer.stdout,
                           "the new program to be armed")
        fired = puppet.fire(3)
        trace = self.detach(tracer)
        self.assertEqual((trace.values()[-3:], trace.summary["lost_exact"]), (fired, False))
        self.assert_clean(puppet)

    def test_a_probe_has_to_name_a_path(self):
        result = self.call(self.sdt_trace("--all", GUARDED), OWN_FAILURE)
        self.assertIn("has to name its file by a path", result.stderr)

    @only(*MONITORED)
    def test_it_takes_a_kernel_backend(self):
        result = self.call(self.sdt_trace("--all", f"usdt:{puppets.program()}:{GUARDED}"),
                           OWN_FAILURE)
        self.assertIn("tracefs or perf", result.stderr)


class Definitions(PuppetBehaviour):
    backends = ("tracefs",)

    @each({"unmounted": ["unshare", "-m", "sh", "-c", 'umount -l "$0" 2>&-; exec "$@"',
                         "/sys/kernel/tracing"], "mounted": MOUNT_TRACEFS})
    def test_many_sites_are_one_event_that_goes_at_the_end(self, wrapper):
        puppet = self.puppet()
        mounts = self.call([*wrapper, "cat", "/proc/mounts"], privileged=True).stdout
        tracer = self.start([*wrapper, *self.sdt_trace("test:*", "-p", puppet.pid)])
        tracer.read_trace = lambda: tracer.stdout
        tracer.err.expect("^sdt-trace: tracing")
        group = group_of(tracer.pid)
        lines = definitions(group)
        self.assertEqual(len(lines), len(elf.notes(puppets.program())))
        self.assertEqual(len({line.split()[0] for line in lines}), 1)
        self.assertRegex(lines[0], r":0x[0-9a-f]+\(0x[0-9a-f]+\) ")
        self.assertEqual(Path(f"/proc/{tracer.pid}/mounts").read_text().count("tracefs"),
                         mounts.count("tracefs"))
        self.detach(tracer)
        self.assertEqual(definitions(group), [])

    def test_the_monitor_removes_those_of_a_dead_host(self):
        tracer = self.attach([GUARDED], self.puppet().pid)
        group = group_of(tracer.pid)
        tracer.kill()
        harness.wait_until(lambda: all(map(procfs.is_gone, monitors())), "the monitor to end")
        self.assertEqual(definitions(group), [])

    def test_a_start_sweeps_only_those_of_the_dead(self):
        puppet = self.puppet()
        foreign = f"sdtrace_test_{os.getpid()}"
        in_tracefs("sh", "-c", f'echo "$0" >> {EVENTS}',
                   f"p:{foreign}/e1 {puppets.program()}:{site_of(puppets.program(), 'work')}")
        self.addCleanup(in_tracefs, "sh", "-c", f"echo -:{foreign}/e1 >> {EVENTS}")
        doomed = self.attach(["test:tick()"], puppet.pid)
        dead, [monitor] = group_of(doomed.pid), monitors()
        living = self.attach([GUARDED], puppet.pid)
        living.kill(signal.SIGSTOP)
        os.kill(monitor, signal.SIGKILL)
        harness.wait_until(lambda: procfs.is_gone(monitor), "the monitor to die")
        self.assertEqual(len(definitions(dead)), 1)
        doomed.kill()
        doomed.wait()
        self.call([harness.tool("sdt-trace"), "--check", "-b", "tracefs"])
        self.assertEqual([len(definitions(group)) for group in (dead, group_of(living.pid), foreign)],
                         [0, 1, 1])
        living.kill(signal.SIGCONT)
        self.detach(living)


class Check(harness.Case):
    def check(self, *words, **options):
        result = self.call([harness.tool("sdt-trace"), "--check", *words], **options)
        return dict(line.split(maxsplit=1) for line in result.stdout.splitlines())

    def test_without_privilege_it_says_what_would_help(self):
        verdicts = self.check()
        self.assertEqual(list(verdicts), list(EVERY))
        self.assertEqual((verdicts["ptrace"], verdicts["jump"]), ("works", "works"))
        for backend in KERNEL:
            self.assertRegex(verdicts[backend], "^does not work: .*(run as root|CONFIG_)")
        self.assertEqual(list(self.check("-b", "perf", status=1)), ["perf"])

    def test_as_root(self):
        for backend in KERNEL:
            need_backend(backend)
        self.assertEqual(self.check(privileged=True), dict.fromkeys(EVERY, "works"))
