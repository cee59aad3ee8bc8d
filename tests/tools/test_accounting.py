"""Delivered + lost = fired, with tiny rings and many threads or processes, and no record is wrong."""

import contextlib
import signal

import harness
import procfs
import stress
from behaviour import MONITORED, each, only

TEXT = ("0123456789" * 13)[:128]

CROWDS = {"live_threads": ("live", stress.size(harness.scaled(300), 1000)),
          "short_lived_threads": ("brief", stress.size(harness.scaled(600), 10000)),
          "processes": ("processes", stress.size(harness.scaled(40), 200))}


class Accounting(stress.Stress):
    def run_crowd(self, crowd, *options, reader_stops=False):
        program = harness.build("multitude.c", flags=["-pthread"])
        most_hits = stress.size(60, 60 if crowd[1] > 1000 else 600)
        target = self.start([program, *crowd, most_hits, self.seed()])
        target.out.expect("ready")
        text = "" if self.backend == "perf" else ", str(arg3)"
        tracer = self.attach(["--buffer", 4096, *options,
                              f"usdt:{program}:test:burst(arg0, arg1, arg2{text})"], target.pid)
        with contextlib.ExitStack() as later:
            if reader_stops:
                tracer.kill(signal.SIGSTOP)
                later.callback(tracer.kill, signal.SIGCONT)
                procfs.wait_for_state(tracer.pid, "T")
            target.send("go")
            fired = int(target.out.expect(r"fired (\d+)")[1])
        self.assertEqual(target.wait(), 0, target.stderr)
        trace = self.finish(tracer, may_lose=True)
        self.check_records(trace)
        self.assertEqual(len(trace.hits) + trace.lost, fired, trace.of("warning"))
        self.report(f"{fired} fired, {trace.lost} lost")
        return trace

    def check_records(self, trace):
        last = {}
        for hit in trace.hits:
            member, step, seal, *text = hit["args"].values()
            self.assertEqual(seal, member * 1000003 + step, "a torn record")
            self.assertIn(text, ([], [TEXT[(member + step) % 120:]]), "a torn record")
            tid, before = last.get(member, (hit["tid"], -1))
            self.assertEqual(hit["tid"], tid, "a hit in another thread's name")
            self.assertGreater(step, before, "a repeat, or out of order")
            last[member] = tid, step

    @each(CROWDS)
    def test_bursts_of(self, crowd):
        self.run_crowd(crowd)

    @each(CROWDS)
    def test_a_stopped_reader_does_not_stall(self, crowd):
        self.assertGreater(self.run_crowd(crowd, reader_stops=True).lost, 0)

    @only(*MONITORED)
    @each(CROWDS)
    def test_lossless_with(self, crowd):
        self.assertEqual(self.run_crowd(crowd, "--lossless").lost, 0)
