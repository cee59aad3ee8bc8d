"""Compares the entries and returns in a trace with the calls that a target says it made."""

import collections
import math
import os
import re

from behaviour import MONITORED, Behaviour

# A call is known by its function and its first argument. `value` is None at an entry.
Step = collections.namedtuple("Step", "tid kind function argument value")


def lossless(backend):
    """Options under which nothing is lost. A kernel cannot be made to wait for the reader."""
    return ["--lossless"] if backend in MONITORED else ["--buffer", "32M"]


def unmoved(backend):
    """A wrapper under which perf is exact, which it is not for a thread that changes its CPU."""
    return ["taskset", "-c", min(os.sched_getaffinity(0))] if backend == "perf" else []


def both(function):
    """Probes on a function's entry and return."""
    return [f"uprobe:{function}(n=i64(arg0))", f"uretprobe:{function}(n=i64(retval))"]


def journal(text):
    """The lines that targets/calls/journal.h prints."""
    lines = re.findall(r"^(\d+) (uprobe|uretprobe) (\S+) (-?\d+)(?: (-?\d+))?$", text, re.MULTILINE)
    return [Step(int(tid), kind, function, int(argument), int(value) if value else None)
            for tid, kind, function, argument, value in lines]


def entry_spans(trace):
    """For each call, the times of the hits before and after its entry in the same thread.

    A probe on returns reads the clock at the entry by itself, so it is only known to lie between.
    """
    spans = {}
    for tid in {hit["tid"] for hit in trace.hits}:
        hits = trace.select(tid=tid)
        times = [0, *(hit["time"] for hit in hits), math.inf]
        for index, hit in enumerate(hits):
            kind, _, function = hit["probe"].partition(":")
            if kind == "uprobe":
                spans[function, hit["args"]["n"]] = times[index], times[index + 2]
    return spans


class CallBehaviour(Behaviour):
    """perf takes a tenth of a second to remove each site, so only a few tests ask for it."""

    def assert_duration(self, hit, span, stopped=False):
        self.assertIn("duration", hit)
        latest = hit["time"] if stopped else span[1]
        self.assertTrue(span[0] <= hit["time"] - hit["duration"] <= latest, f"{hit} {span}")

    def assert_calls(self, trace, steps, unsure=lambda step: False, stopped=False):
        """Each thread's hits are its steps, and each duration goes back to the call's own entry.

        A return whose entry is not among the steps has no duration; an `unsure` one may have none.
        With `stopped`, a duration may leave out the time in which a tail call's caller was armed.
        """
        self.assertTrue(steps)
        self.assertEqual({hit["tid"] for hit in trace.hits}, {step.tid for step in steps})
        spans = entry_spans(trace)
        for tid in {step.tid for step in steps}:
            hits, own = trace.select(tid=tid), [step for step in steps if step.tid == tid]
            self.assertEqual([(hit["probe"], hit["args"]["n"]) for hit in hits],
                             [(f"{s.kind}:{s.function}", s.argument if s.kind == "uprobe" else
                               s.value) for s in own])
            for hit, step in zip(hits, own):
                span = spans.get((step.function, step.argument))
                self.assertEqual(hit.get("tail_call", False), hit["args"]["n"] is None, hit)
                if step.value is None or not span:
                    self.assertNotIn("duration", hit)
                elif "duration" in hit or not unsure(step):
                    self.assert_duration(hit, span, stopped)


def tree_lines(text):
    """The CALL column of --tree. A leaf that a pause has split into two lines is joined again."""
    header, *lines = text.splitlines()
    calls = "".join(line[header.index("CALL"):] + "\n" for line in lines if "(exit)" not in line)
    return re.sub(r"^( *)(.*) \{\n\1\} \S+", r"\1\2", calls, flags=re.MULTILINE).splitlines()
