"""Files that come and go: a probe waits for its file, and is armed before any of its code runs."""

import os
import signal

import harness
import procfs
import puppet as puppets
from behaviour import MONITORED, OWN_FAILURE, USUAL, each, only
from puppet import GUARDED, PuppetBehaviour, plugin

PLUGIN = "test:plugin(stage=str(arg0), flavour=arg1)"


def life(calls, flavour=0):
    return [(stage, flavour)
            for stage in ["resolver", "constructor", *["call"] * calls, "destructor"]]


class Libraries(PuppetBehaviour):
    backends = MONITORED

    def use(self, puppet, path, calls, how="dlopen"):
        puppet.load(path, how)
        self.assertEqual(puppet.call(calls), 1, "the library's semaphore")
        puppet.ask("dlclose")

    @each(["bfd", "gold", "lld", "mold"])
    def test_load_unload_and_load_again(self, linker):
        library = plugin(f"-fuse-ld={linker}")
        puppet = self.launch_puppet([PLUGIN])
        for calls in range(3):
            self.use(puppet, library, calls)
        trace = self.finish(puppet.process)
        self.assertEqual(trace.rows(), life(0) + life(1) + life(2))
        self.assertEqual({hit["file"] for hit in trace.hits}, {str(library)})
        self.assert_native(trace, 1)

    def test_semaphore_in_bss(self):
        puppet = self.launch_puppet([PLUGIN])
        self.use(puppet, plugin('-DSEMAPHORE_SECTION=".bss.semaphores"'), 2)
        self.assertEqual(self.finish(puppet.process).rows(), life(2))

    def test_another_library_takes_the_same_address(self):
        puppet = self.launch_puppet([PLUGIN])
        self.use(puppet, plugin(), 1)
        self.use(puppet, plugin("-O0", "-DFLAVOUR=1"), 2)
        self.use(puppet, plugin(), 3)
        self.assertEqual(self.finish(puppet.process).rows(), life(1) + life(2, 1) + life(3))

    def test_a_new_file_under_the_old_name(self):
        path = harness.readable(plugin())
        puppet = self.launch_puppet([PLUGIN])
        self.use(puppet, path, 1)
        os.replace(harness.readable(plugin("-O0", "-DFLAVOUR=1")), path)
        self.use(puppet, path, 2)
        self.assertEqual(self.finish(puppet.process).rows(), life(1) + life(2, 1))

    def test_a_file_rewritten_in_place(self):
        path = harness.readable(plugin())
        puppet = self.launch_puppet([PLUGIN])
        self.use(puppet, path, 1)
        path.write_bytes(plugin("-O0", "-DFLAVOUR=1").read_bytes())
        self.use(puppet, path, 2)
        self.assertEqual(self.finish(puppet.process).rows(), life(1) + life(2, 1))

    def test_a_second_dlopen_raises_nothing(self):
        puppet = self.launch_puppet([PLUGIN])
        puppet.load(plugin())
        self.use(puppet, plugin(), 1)
        self.assertEqual(puppet.call(1), 1)
        self.assertEqual(self.finish(puppet.process).rows(), life(2))

    def test_a_failed_dlopen(self):
        puppet = self.launch_puppet([PLUGIN])
        puppet.ask(f"dlopen {self.dir}/missing.so", "failed")
        # This one is mapped, and then unmapped again when a symbol turns out to be missing.
        puppet.ask(f"dlopen {plugin('-DUNRESOLVED')}", "failed")
        self.use(puppet, plugin(), 1)
        self.assertEqual(self.finish(puppet.process).rows(file=str(plugin())), life(1))

    def test_dlmopen_maps_a_file_twice(self):
        puppet = self.launch_puppet([PLUGIN])
        puppet.load(plugin())
        self.use(puppet, plugin(), 1, "dlmopen")
        self.assertEqual(puppet.call(2), 1)
        self.assertEqual(self.finish(puppet.process).rows(), life(2)[:2] + life(1) + life(2)[2:])

    @each(["thread", "fork", "spawn"])
    def test_loaded_by_a(self, newcomer):
        puppet = self.launch_puppet([PLUGIN])
        puppet.become(newcomer)
        self.use(puppet, plugin(), 2)
        self.assertEqual(self.finish(puppet.process).rows(tid=puppet.tid), life(2))

    def test_loaded_while_other_threads_fire(self):
        puppet = self.launch_puppet(["--count", PLUGIN, "test:work()", "--lossless"])
        puppet.hire("spin")
        puppet.hire("threads")
        for _ in range(20):
            self.use(puppet, plugin(), 1)
        counts = {row["args"]["stage"]: row["count"]
                  for row in self.finish(puppet.process, may_lose=True).of("count") if row["args"]}
        self.assertEqual(counts, {stage: 20 for stage, _ in life(1)})

    def test_musl(self):
        """Its loader is its libc, has no IFUNC, and never unloads."""
        puppet = self.launch_puppet([PLUGIN, GUARDED], puppets.program(cc="musl-gcc"))
        fired = puppet.fire(3)
        puppet.become("thread")
        self.use(puppet, plugin(cc="musl-gcc"), 2)
        trace = self.finish(puppet.process)
        self.assertEqual(trace.values(probe=GUARDED), fired)
        self.assertEqual(trace.rows(probe="test:plugin"), life(2)[1:])

    @only(*USUAL)
    def test_musl_linked_library(self):
        program = puppets.program("-Wl,--no-as-needed", plugin(cc="musl-gcc"), cc="musl-gcc")
        trace = self.trace([PLUGIN], [program])
        self.assertEqual(trace.rows(), life(0)[1:])

    @only(*USUAL)
    @each(["gcc", "musl-gcc"])
    def test_static_program_by(self, cc):
        puppet = self.puppet(puppets.program("-static", cc=cc))
        tracer = self.attach([GUARDED], puppet.pid)
        puppet.become("thread")
        fired = puppet.fire(3)
        self.assertEqual(self.detach(tracer).values(), fired)
        self.assert_clean(puppet)

    def test_static_program_calls_dlopen(self):
        puppet = self.launch_puppet([PLUGIN], puppets.program("-static"))
        self.use(puppet, plugin(), 2)
        self.assertEqual(self.finish(puppet.process).rows(), life(2))

    @each({"path": None, "name": "libplugin.so", "stem": "libplugin"})
    def test_a_probe_names_its_file_by(self, name):
        other = self.dir / "libother.so"
        os.replace(harness.readable(plugin("-O0", "-DFLAVOUR=1")), other)
        puppet = self.launch_puppet([f"usdt:{name or plugin()}:{PLUGIN}"])
        puppet.load(other)
        self.assertEqual(puppet.call(1), 0)
        self.use(puppet, plugin(), 1)
        self.assertEqual(self.finish(puppet.process).rows(), life(1))

    def test_a_file_mapped_as_data_is_left_alone(self):
        puppet = self.launch_puppet([PLUGIN, GUARDED])
        puppet.ask(f"view {plugin()}", "same")
        self.use(puppet, plugin(), 1)
        self.assertEqual(self.finish(puppet.process).rows(), life(1))

    def test_the_target_closes_descriptors_that_it_does_not_know(self):
        puppet = self.launch_puppet([PLUGIN])
        puppet.ask("close-descriptors")
        puppet.become("fork")
        puppet.become("thread")
        self.use(puppet, plugin(), 1)
        self.assertEqual(self.finish(puppet.process).rows(), life(1))


class Waiting(PuppetBehaviour):
    backends = MONITORED

    @each(["gcc", "musl-gcc"])
    def test_wait_for_a_later_file_by(self, cc):
        puppet = self.puppet(puppets.program(cc=cc))
        tracer = self.attach(["--wait", PLUGIN], puppet.pid)
        puppet.load(plugin(cc=cc))
        self.assertEqual(puppet.call(2), 1)
        self.assertEqual(self.detach(tracer).rows(), life(2)[cc != "gcc":-1])
        self.assertEqual(puppet.call(1), 0)
        puppet.load(plugin("-O0", "-DFLAVOUR=1", cc=cc))
        self.assert_clean(puppet)

    @only(*USUAL)
    def test_without_wait_a_missing_marker_fails_at_once(self):
        puppet = self.puppet()
        result = self.call(self.sdt_trace(PLUGIN, GUARDED, "-p", puppet.pid), OWN_FAILURE)
        self.assertIn("test:plugin", result.stderr)
        self.assert_clean(puppet)

    @only(*USUAL)
    def test_a_file_that_never_comes_is_a_failure(self):
        result = self.call(self.sdt_trace("test:plugin", "--", puppets.program()), OWN_FAILURE)
        self.assertIn("test:plugin", result.stderr)

    def test_detach_forgets_an_unloaded_file(self):
        """Restoring its bytes or its semaphore would damage whatever is there now."""
        puppet = self.puppet()
        puppet.load(plugin())
        tracer = self.attach([f"usdt:{plugin()}:{PLUGIN}"], puppet.pid)
        puppet.ask("dlclose")
        puppet.load(plugin("-O0", "-DFLAVOUR=1"))
        self.assertEqual(self.detach(tracer).rows(), [("destructor", 0)])
        self.assertEqual(puppet.call(1), 0)
        self.assert_clean(puppet)

    @each(["first", "second"])
    def test_a_child_keeps_a_file_that_its_parent_unloads_as_a_thread_forks(self, forker):
        target = self.start([harness.build("fork_unload.c", flags=["-pthread"]), plugin(), forker])
        target.out.expect("ready")
        tracer = self.attach([PLUGIN], target.pid)
        monitor = procfs.tracer(target.pid)
        os.kill(monitor, signal.SIGSTOP)
        try:
            procfs.wait_for_state(monitor, "T")
            target.send("go")
            for thread in procfs.threads(target.pid):
                procfs.wait_for_state(thread, "t")
        finally:
            os.kill(monitor, signal.SIGCONT)
        self.assertEqual(target.out.expect(r"status (\d+)")[1], "0")
        self.assertEqual(self.finish(tracer).rows(), [("call", 0)])

    def test_reloading_does_not_pile_up_mappings(self):
        puppet = self.launch_puppet([PLUGIN])
        sizes = []
        for _ in range(30):
            puppet.load(plugin())
            puppet.ask("dlclose")
            sizes.append(len(procfs.mappings(puppet.pid)))
        self.assertEqual(sizes[-1], sizes[1])
        self.assertEqual(self.finish(puppet.process).rows(), life(0) * 30)
