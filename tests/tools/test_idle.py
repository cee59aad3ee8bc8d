"""What a probe that never fires costs, counted in stops, and that nothing is missed for it."""

import os
import re
import signal

import harness
import procfs
from behaviour import MONITORED, each, only
from puppet import GUARDED, PuppetBehaviour, plugin, program
from test_libraries import PLUGIN, life

LOG = {"SDTRACE_DEBUG_LOG": "log"}

# The link takes 2 injected calls, and the beacon and each of two chunks take 3. A call is 2 stops.
# The exec and the return from the injection add 3, and the loader's hooks add 3.
EXEC_STOPS = 2 * 11 + 3 + 3


def plain_library():
    """It has no markers, and makes no system calls."""
    return harness.readable(harness.build("plain_library.c", flags=["-shared", "-fPIC"]))


class Counted(PuppetBehaviour):
    backends = ("jump",)

    def begin(self, how, words=(GUARDED, PLUGIN)):
        """A traced puppet, and the process of sdt-trace."""
        if how == "launched":
            puppet = self.launch_puppet(words, env=LOG)
            return puppet, puppet.process
        puppet = self.puppet()
        log = {"SDTRACE_DEBUG_LOG": self.dir / "log"}
        return puppet, self.attach(["--wait", *words], puppet.pid, env=log)

    def end(self, puppet, tracer):
        return self.finish(tracer) if tracer is puppet.process else self.detach(tracer)

    def cost(self, action):
        """How often threads report to the monitor during an action, and how often a world stops."""
        log = self.dir / "log"
        start = len(log.read_text())
        action()
        text = log.read_text()[start:]
        return len(re.findall(r"-> stopped$", re.sub("address space.*", "", text), re.M)), \
            text.count("running -> stopping")


class Loads(Counted):
    def cycle(self, puppet, path, rounds=1):
        for _ in range(rounds):
            puppet.load(path)
            puppet.ask("dlclose")

    @each(["launched", "attached"])
    def test_a_library_that_needs_nothing_costs_one_stop(self, how):
        library = plain_library()
        puppet, tracer = self.begin(how)
        self.assertEqual(self.cost(lambda: self.cycle(puppet, library))[1], 0)
        self.assertEqual(self.cost(lambda: self.cycle(puppet, library, 10)), (10, 0))
        puppet.load(plugin())
        self.assertEqual(self.end(puppet, tracer).rows()[:2], life(0)[:2])

    @each(["launched", "attached"])
    def test_unloads_are_heard_of_only_while_a_library_with_sites_is_there(self, how):
        library = plain_library()
        puppet, tracer = self.begin(how)
        puppet.load(plugin())
        self.cycle(puppet, library)
        self.assertEqual(self.cost(lambda: self.cycle(puppet, library, 10)), (50, 0))
        puppet.ask("dlclose")
        self.cycle(puppet, library)
        self.assertEqual(self.cost(lambda: self.cycle(puppet, library, 10)), (10, 0))
        self.assertEqual(self.end(puppet, tracer).rows(), life(0))

    def test_a_library_with_sites_that_was_loaded_before_the_attach_is_seen_to_go(self):
        puppet = self.puppet()
        puppet.load(plugin())
        tracer = self.attach([PLUGIN], puppet.pid)
        puppet.ask("dlclose")
        self.cycle(puppet, plugin())
        self.assertEqual(self.detach(tracer).rows(), [("destructor", 0), *life(0)])
        self.assertEqual(procfs.leftovers(puppet.pid), [])

    @each({"once": 1, "twice": 2})
    def test_a_library_that_needed_nothing_is_rewritten_in_place(self, loads):
        """After one load it is still listed, though it has gone. After two it is not."""
        path = plain_library()
        puppet, tracer = self.begin("launched")
        self.cycle(puppet, path, loads)
        path.write_bytes(plugin().read_bytes())
        self.cycle(puppet, path)
        self.assertEqual(self.end(puppet, tracer).rows(), life(0))

    def test_a_second_name_of_a_library_is_judged_by_itself(self):
        path = harness.readable(plugin("-Wl,-soname,any"))
        other = path.with_name("libwanted.so")
        other.hardlink_to(path)
        puppet, tracer = self.begin("launched", [f"usdt:libwanted*:{PLUGIN}"])
        self.cycle(puppet, path, 2)
        self.cycle(puppet, other)
        self.assertEqual(self.end(puppet, tracer).rows(), life(0))


def has_rings(pid):
    return any("sdtrace-rings" in mapping.path for mapping in procfs.mappings(pid))


class Children(Counted):
    def come_and_go(self, puppet, how):
        puppet.become(how)
        puppet.ask("exit 0", "exited 0")

    @each(["launched", "attached"])
    def test_a_fork_stops_no_world(self, how):
        """The fork, the child's first stop and SIGCHLD make three stops."""
        puppet, tracer = self.begin(how, [GUARDED])
        self.come_and_go(puppet, "fork")
        self.assertEqual(self.cost(lambda: self.come_and_go(puppet, "fork")), (3, 0))
        self.assertEqual(len(self.end(puppet, tracer).of("fork")), 2)

    def test_the_monitor_goes_back_to_sleep(self):
        """It polls for a moment after each of these stops."""
        puppet, tracer = self.begin("launched", [GUARDED])
        monitor = procfs.tracer(puppet.pid)
        for _ in range(20):
            self.come_and_go(puppet, "fork")
        procfs.wait_for_state(monitor, "S")
        self.assertEqual(len(self.end(puppet, tracer).of("exit")), 21)

    def test_the_stops_of_an_exec(self):
        puppet, tracer = self.begin("launched", [GUARDED, "uprobe:libc:mkfifo"])
        stops, worlds = self.cost(lambda: puppet.become(f"exec {program()}"))
        self.assertEqual(worlds, 2, "for the program with its loader, and for libc")
        self.assertLessEqual(stops, EXEC_STOPS)
        self.assertFalse(has_rings(puppet.pid))
        fired = puppet.fire(3)
        self.assertEqual(self.end(puppet, tracer).values(), fired)

    def test_each_generation_gets_rings_of_its_own_at_its_first_hit(self):
        puppet, tracer = self.begin("attached", [GUARDED])
        family = [puppet.pid, *(puppet.become("fork") for _ in range(3))]
        fired = {}
        for pid in reversed(family[1:]):
            self.assertFalse(has_rings(pid))
            fired[pid] = puppet.fire(2)
            self.assertTrue(has_rings(pid))
            puppet.ask("exit 0", "exited 0")
        fired[family[0]] = puppet.fire(2)
        trace = self.detach(tracer)
        self.assertEqual({pid: trace.values(pid=pid) for pid in family}, fired)
        self.assert_native(trace)

    def test_nothing_is_left_in_a_child_that_has_had_no_hit(self):
        puppet, tracer = self.begin("attached", [GUARDED])
        parent, child = puppet.pid, puppet.become("fork")
        self.detach(tracer)
        self.assertEqual(procfs.leftovers(parent), [])
        self.assert_clean(puppet, child)


class SharedPatches(PuppetBehaviour):
    """The monitor keeps one account of the patches for a parent and its children."""

    backends = MONITORED

    @only("jump")
    def test_a_child_takes_no_memory_for_each_site(self):
        """A copy would take more than 400 bytes a site."""
        sites, children = 5000, 10
        crowded = program(harness.SOURCE / "tests/bench/many.S", f"-DFUNCTIONS={sites}")
        puppet = self.launch_puppet([GUARDED, "uprobe:one_*()"], crowded)
        monitor = procfs.tracer(puppet.pid)

        def used():
            return int(procfs.status(monitor)["RssAnon"].split()[0]) << 10

        before, fired = used(), []
        for _ in range(children):
            puppet.become("fork")
            fired += puppet.fire(1)
        self.assertLess((used() - before) / children / sites, 100)
        trace = self.finish(puppet.process)
        self.assertEqual(trace.values(), fired)
        self.assert_native(trace, sites + 1)

    def test_a_child_s_changes_leave_its_parent_s_patches_alone(self):
        puppet = self.puppet()
        parent = puppet.pid
        puppet.load(plugin())
        tracer = self.attach([PLUGIN], parent)
        child = puppet.become("fork")
        puppet.ask("dlclose")
        puppet.load(plugin("-O0", "-DFLAVOUR=1"))
        puppet.ask("dlclose")
        puppet.ask("exit 0", "exited 0")
        puppet.call(2)
        puppet.load(plugin("-O0", "-DFLAVOUR=1"))
        trace = self.detach(tracer)
        self.assertEqual(trace.rows(pid=child), [("destructor", 0), *life(0, 1)])
        self.assertEqual(trace.rows(pid=parent), [("call", 0)] * 2 + life(0, 1)[:2])
        self.assert_clean(puppet, parent)


class LateHits(PuppetBehaviour):
    backends = ("jump",)

    def begin(self, how, step, **options):
        command = [harness.build("late_hits.c", flags=["-pthread"]), how, step]
        tracer = self.launch(["test:late"], command, **options)
        return tracer, int(tracer.out.expect(r"ready (\d+)\n")[1])

    def fire_thrice(self, tracer):
        for _ in range(3):
            tracer.send("")
            self.assertEqual(tracer.out.line(), "0", "SIGURG that the program has had")

    @each({f"{how}_{step}": (how, step) for how in ("fork", "exec")
           for step in ("seccomp", "undumpable", "address-space", "thread")})
    def test_rings_come_before_they_are_out_of_reach(self, case):
        tracer, child = self.begin(*case)
        self.fire_thrice(tracer)
        trace = self.finish(tracer)
        self.assertEqual(trace.values(pid=child), [0, 1, 2])
        self.assert_native(trace, 1)

    @each({"root": "+sys_ptrace", "root_of_a_container": "-sys_ptrace"})
    def test_a_worker_that_gives_up_root_keeps_its_jumps(self, capability):
        if not harness.IS_ROOT:
            self.skipTest("needs root")
        wrapper = [harness.need("setpriv"), f"--bounding-set={capability}"]
        tracer, child = self.begin("fork", "setuid", wrapper=wrapper, privileged=True)
        self.fire_thrice(tracer)
        trace = self.finish(tracer)
        self.assertEqual(trace.values(pid=child), [0, 1, 2])
        self.assert_native(trace, 1)

    def test_a_first_hit_without_a_free_descriptor_is_counted(self):
        tracer, child = self.begin("fork", "descriptors")
        self.fire_thrice(tracer)
        trace = self.finish(tracer)
        self.assertEqual((trace.values(pid=child), trace.summary["lost_exact"]), ([0, 1, 2], True))

    @each(["fork", "exec"])
    def test_a_first_hit_after_the_monitor_s_death_rings_no_doorbell(self, how):
        tracer, child = self.begin(how, "none")
        os.kill(procfs.tracer(child), signal.SIGKILL)
        harness.wait_until(lambda: not procfs.tracer(child), "the monitor's end")
        self.fire_thrice(tracer)
        tracer.close_input()
        tracer.wait()
        harness.wait_until(lambda: procfs.is_gone(child), "the child's end")
