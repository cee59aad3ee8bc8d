"""One suite of behaviours on every backend: test_x of a Behaviour runs as test_x_on_BACKEND.

Pick with `run.py -k on_jump ...`, or name backends in SDTRACE_TEST_BACKENDS.
"""

import collections
import contextlib
import functools
import itertools
import json
import os
import re
import signal
import subprocess
import unittest

import harness

KERNEL = ("tracefs", "perf")
MONITORED = ("ptrace", "jump")
EVERY = (*KERNEL, *MONITORED)

# perf probes a file in every process, so a test has to ask for it, and name only files of its own.
USUAL = ("tracefs", *MONITORED)

BACKENDS = os.environ.get("SDTRACE_TEST_BACKENDS", " ".join(EVERY)).split()

# True where every case and every backend of a test is to run, but not every pair of them.
SPREAD = bool(os.environ.get("SDTRACE_TEST_SPREAD"))

WORKLOADS = harness.SOURCE / "tests" / "workloads"

OWN_FAILURE = 125

x86_64_only = unittest.skipUnless(harness.MACHINE == "x86_64", "only x86-64 has this")


def only(*backends):
    """Marks a test of something that the other backends do not promise."""

    def mark(test):
        test.backends = backends
        return test

    return mark


@functools.cache
def obstacle(backend):
    """Why a kernel backend cannot be tested here, or None."""
    if not harness.IS_ROOT:
        return f"needs root for the {backend} backend"
    argv = [harness.BUILD / "bin" / "sdt-trace", "--check", "-b", backend]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=harness.DEADLINE)
    if done.returncode and "does not work" not in done.stdout:
        raise AssertionError(f"sdt-trace --check failed:\n{done.stderr}")
    return done.stdout.strip() if done.returncode else None


def need_backend(backend):
    if backend in KERNEL and obstacle(backend):
        raise unittest.SkipTest(obstacle(backend))


def each(cases):
    """Makes a test for each case, which it takes as an argument: a list of names, or name: case."""

    def mark(test):
        test.cases = cases if isinstance(cases, dict) else {case: case for case in cases}
        return test

    return mark


def pairs(cases, backends, spread):
    """Each case on each backend. With `spread`, the backends take turns at the cases."""
    if spread and backends:
        turns = max(len(cases), len(backends))
        return [(cases[i % len(cases)], backends[-1 - i % len(backends)]) for i in range(turns)]
    return list(itertools.product(cases, backends))


def _variant(test, backend, arguments):
    def run(self):
        self.backend = backend
        need_backend(backend)
        test(self, *arguments)

    return run


class Trace:
    """The JSON Lines of one run of sdt-trace, and the process that wrote them."""

    def __init__(self, text, process):
        self.records = harness.json_lines(text)
        self.process = process
        self.hits = self.of("hit")
        self.lost = sum(record["count"] for record in self.of("lost"))

    stdout = property(lambda self: self.process.stdout)
    stderr = property(lambda self: self.process.stderr)
    summary = property(lambda self: self.records[-1])
    sites = property(lambda self: self.summary["sites"])

    @property
    def refusals(self):
        """The reason for each site that is named as refused, by link address. -v names all."""
        return {int(address, 16): reason for address, reason
                in re.findall(r" at (0x\w+) .*[:,] refused: (.*)", self.stderr)}

    def of(self, kind):
        return [record for record in self.records if record["type"] == kind]

    def select(self, **wanted):
        return [hit for hit in self.hits if all(hit[key] == wanted[key] for key in wanted)]

    def values(self, field="arg0", **wanted):
        """One field of the hits whose keys (probe, pid, tid, ...) have the wanted values."""
        return [hit["args"][field] for hit in self.select(**wanted)]

    def rows(self, **wanted):
        return [tuple(hit["args"].values()) for hit in self.select(**wanted)]

    def tally(self, field="arg0", **wanted):
        return collections.Counter(self.values(field, **wanted))


class Behaviour(harness.Case):
    backend = None
    backends = USUAL  # for the tests that only() does not mark

    def __init_subclass__(cls, **options):
        super().__init_subclass__(**options)
        for name, test in list(vars(cls).items()):
            if not name.startswith("test_"):
                continue
            delattr(cls, name)
            cases = {f"_{key}": (case,) for key, case in getattr(test, "cases", {}).items()}
            backends = [b for b in BACKENDS if b in getattr(test, "backends", cls.backends)]
            for suffix, backend in pairs(list(cases) or [""], backends, SPREAD):
                setattr(cls, re.sub(r"\W", "_", f"{name}{suffix}_on_{backend}"),
                        _variant(test, backend, cases.get(suffix, ())))

    in_kernel = property(lambda self: self.backend in KERNEL)

    def start(self, argv, roams=False, **options):
        """sdt-trace keeps root for a kernel backend, and so does a command that it launches.

        perf is exact only for a thread that stays on its CPU, so there all do, unless `roams`.
        """
        if self.in_kernel and harness.tool("sdt-trace") in argv:
            options.setdefault("privileged", True)
        is_bound = self.backend == "perf" and not roams
        with harness.on_one_cpu() if is_bound else contextlib.nullcontext():
            return super().start(argv, **options)

    def sdt_trace(self, *words):
        return [harness.tool("sdt-trace"), "-b", self.backend, "--json", *words]

    def launch(self, words, command, wrapper=(), **options):
        """Starts `sdt-trace WORDS -- COMMAND`. The process's input and output are the command's."""
        output = harness.scratch() / "trace.json"
        process = self.start([*wrapper, *self.sdt_trace("-o", output, *words, "--", *command)],
                             **options)
        process.read_trace = lambda: output.read_text(encoding="utf-8")
        return process

    def attach(self, words, *pids, **options):
        """Starts `sdt-trace WORDS -p PID...` and returns once all is armed."""
        targets = [word for pid in pids for word in ("-p", pid)]
        process = self.start(self.sdt_trace(*words, *targets), **options)
        process.read_trace = lambda: process.stdout
        process.err.expect(r"^sdt-trace: tracing")
        return process

    def detach(self, process, how=signal.SIGINT, **options):
        process.kill(how)
        return self.finish(process, **options)

    def trace(self, words, command, status=0, may_lose=False, **options):
        """Traces a command to its end."""
        return self.finish(self.launch(words, command, **options), status, may_lose)

    def finish(self, process, status=0, may_lose=False):
        """Waits for sdt-trace, and checks what must hold for every trace."""
        process.close_input()
        self.assertEqual(process.wait(), status, f"{process.stdout[-1000:]}\n{process.stderr}")
        trace = Trace(process.read_trace(), process)
        self.assertEqual(trace.of("summary"), trace.records[-1:], "one summary, at the end")
        self.assertEqual(trace.summary["backend"], self.backend)
        if "--count" in process.argv:
            self.assertEqual(trace.summary["hits"], sum(c["count"] for c in trace.of("count")))
        else:
            self.assertEqual(trace.summary["hits"], len(trace.hits))
            self.assertEqual(trace.summary["lost"], trace.lost)
        if not may_lose:
            self.assertEqual(trace.summary["lost"], 0)
        if self.backend != "jump":
            self.assertEqual(trace.sites["jump"], 0)
        latest = {}
        for hit in trace.hits:
            self.assertGreaterEqual(hit["time"], latest.get(hit["tid"], 0), "time went backwards")
            latest[hit["tid"]] = hit["time"]
        return trace

    def next_record(self, process, kind):
        """The next record of a type from an attached sdt-trace, while it still runs."""
        return json.loads(process.out.expect(rf'^.*"type": ?"{kind}".*\n')[0])

    def assert_native(self, trace, count=None):
        """Every site, `count` of them if given, was armed in the backend's own way."""
        native = {"jump": "jump", "ptrace": "breakpoint"}.get(self.backend, "uprobe")
        used = {mechanism: sites for mechanism, sites in trace.sites.items() if sites}
        self.assertEqual(used, {native: count or trace.sites[native]}, trace.stderr)

    def assert_same(self, got, wanted):
        """assertEqual for long lists, whose full diff would take minutes."""
        for index, pair in enumerate(itertools.zip_longest(got, wanted, fillvalue="the end")):
            self.assertEqual(*pair, f"at item {index}; got {len(got)}, wanted {len(wanted)}")
