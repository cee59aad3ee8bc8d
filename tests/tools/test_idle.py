"""What a probe that never fires costs, counted in stops, and that nothing is missed for it."""

import re

import harness
import procfs
from behaviour import each
from puppet import GUARDED, PuppetBehaviour, plugin
from test_libraries import PLUGIN, life

LOG = {"SDTRACE_DEBUG_LOG": "log"}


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
