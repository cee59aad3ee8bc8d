"""Starts with many probes: they share what they can, and a signal ends them at any point."""

import os
import re
import signal
from pathlib import Path

import harness
import procfs
import puppet as puppets
from behaviour import EVERY, MONITORED, OWN_FAILURE, each, only
from test_kernel import definitions, group_of

# Each of these has thousands of sites, so that together they take minutes.
COPIES = 2000


def cpu_ticks(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def monitor():
    """It is an orphan, and so the harness's child."""
    found = [pid for pid in harness.children(os.getpid())
             if procfs.status(pid)["Name"] == "sdtrace-monitor" and not procfs.is_gone(pid)]
    return found[0] if found else None


def catches(pid, number):
    return int(procfs.status(pid)["SigCgt"], 16) >> (number - 1) & 1


class Signals(puppets.PuppetBehaviour):
    backends = EVERY

    def own_program(self):
        """A private copy that has all of libc's functions in it."""
        return harness.readable(puppets.program("-static", "-g"))

    def wait_for_work(self, tracer, in_host):
        harness.wait_until(lambda: catches(tracer.pid, signal.SIGTERM), "the start")
        worker = tracer.pid if in_host else harness.wait_until(monitor,
                                                               "the monitor")
        before = cpu_ticks(worker)
        harness.wait_until(lambda: cpu_ticks(worker) > before + 10, "the start to be under way")

    def cancel(self, tracer, number):
        tracer.kill(number)
        self.assertEqual(tracer.wait(), 128 + number, tracer.stderr)
        self.assertEqual(tracer.stderr, "sdt-trace: the start was cancelled\n")
        harness.wait_until(lambda: not monitor(), "the monitor to end")

    def check_attach(self, rest, in_host, number):
        program = self.own_program()
        puppet = self.puppet(program)
        tracer = self.start(self.sdt_trace(*[f"uprobe:{program.name}:*{rest}"] * COPIES,
                                           "-p", puppet.pid))
        self.wait_for_work(tracer, in_host)
        self.cancel(tracer, number)
        self.assert_clean(puppet)

    @each({"sigint": signal.SIGINT, "sigterm": signal.SIGTERM})
    def test_while_sites_are_found(self, number):
        self.check_attach("", self.in_kernel, number)

    @only("jump")
    def test_while_names_are_checked(self):
        self.check_attach("(argc)", True, signal.SIGINT)

    @only("jump", "tracefs")
    def test_a_command_never_runs(self):
        program = self.own_program()
        tracer = self.launch([f"uretprobe:{program.name}:*"] * COPIES, [program])
        self.wait_for_work(tracer, self.in_kernel)
        [command] = harness.children(tracer.pid)
        self.cancel(tracer, signal.SIGTERM)
        self.assertTrue(procfs.is_gone(command))
        self.assertEqual(tracer.stdout, "")

    @only("tracefs")
    def test_while_uprobes_are_defined(self):
        program = self.own_program()
        puppet = self.puppet(program)
        tracer = self.start(self.sdt_trace(*[f"uprobe:{program.name}:*"] * 30, "-p", puppet.pid))
        harness.wait_until(monitor, "the monitor")
        group = group_of(tracer.pid)
        harness.wait_until(lambda: procfs.patches(puppet.pid), "the first uprobes")
        self.cancel(tracer, signal.SIGINT)
        self.assertEqual(definitions(group), [])
        self.assert_clean(puppet)

    @only("jump")
    def test_while_probes_are_added_with_sigint_ignored(self):
        program = self.own_program()
        puppet = self.puppet(program)
        words = self.sdt_trace(*[f"uprobe:{program}:*(argc)"] * COPIES, "-p", puppet.pid)
        tracer = self.start(["sh", "-c", 'trap "" INT; exec "$@"', "sh", *words])
        harness.wait_until(lambda: cpu_ticks(tracer.pid) > 10, "the probes to be looked at")
        tracer.kill(signal.SIGINT)
        self.assertEqual(tracer.wait(), -signal.SIGINT)


class ManyProbes(puppets.PuppetBehaviour):
    backends = MONITORED

    @each({"relative": "./{}", "relative_glob": "./{}*", "absolute": "{folder}/{}"})
    def test_a_thousand_on_one_path_under_a_low_limit(self, form):
        program = harness.readable(puppets.program())
        puppet = self.puppet(program)
        probe = f"usdt:{form.format(program.name, folder=program.parent)}:test:guarded"
        tracer = self.start(["prlimit", "--nofile=64",
                             *self.sdt_trace(*[probe] * 1000, "-p", puppet.pid)],
                            cwd=program.parent)
        tracer.read_trace = lambda: tracer.stdout
        tracer.err.expect(r"^sdt-trace: tracing")
        fired = puppet.fire(1)
        trace = self.detach(tracer)
        self.assertEqual([(hit["index"], hit["args"]["arg0"]) for hit in trace.hits],
                         [(index, fired[0]) for index in range(1000)])

    @only("jump")
    def test_each_that_fails_is_explained_as_if_it_were_alone(self):
        puppet = self.puppet(puppets.program("-g"))
        probes = [f"uprobe:{name}" for name in
                  ("mian", "libc:maloc", "libc:tcache_gte", "libc:str*cpyy", "libc:memcpy@NONE",
                   "libc:tcache_get+4", "nothing::like<this>(int)")]

        def complaints(*words):
            done = self.call(self.sdt_trace(*words, "-p", puppet.pid), OWN_FAILURE)
            return re.findall(r"no function .*", done.stderr)

        together = complaints(*probes)
        self.assertEqual(together, [line for probe in probes for line in complaints(probe)])
        self.assertEqual(len(together), len(probes))
        self.assertRegex(together[1], r"the nearest .*\bmalloc\b")
