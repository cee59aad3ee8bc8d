"""What a member three pointers deep adds to a hit, and what a hit costs that a glob rejects."""

import dataclasses
import statistics

import ours
from core import Figures, Goal, Method, Row, Sample, Verdict, scaled
from goals import number
from loops import fire, waiting

ROUNDS = 10_000_000
TURNS = 3
MOST_ADDED_NS = 5
TRACER = ours.api("jump", lossless=True)


def method(name: str, what: str, rest: str, is_rejected: bool = False) -> Method:
    def measure(scale: float) -> Sample:
        rounds = scaled(ROUNDS, scale)
        with waiting("members") as (target, subject):
            subject = dataclasses.replace(subject, probe=f"uprobe:{subject.file}:serve{rest}")
            with TRACER.attach(subject) as tally:
                timing = fire(target, rounds)
        tally.check(0 if is_rejected else rounds)
        return {"cpu_ns": timing["cpu_ns"] / rounds}

    return Method(name, what, measure, TRACER.needs, ours=True)


def judge(figures: Figures) -> Verdict:
    """A core's speed changes by more than the field costs, so each turn is judged by itself."""
    deep, flat = figures.values("deep", "cpu_ns"), figures.values("flat", "cpu_ns")
    added = statistics.median(more - less for more, less in zip(deep, flat))
    return Verdict(f"{number(added)} ns more", statistics.median(deep) / statistics.median(flat),
                   added <= MOST_ADDED_NS)


ROW = Row("members", "A hit with members", {"cpu_ns": "CPU ns a hit"}, [
    method("flat", "two parameters", "(first, second)"),
    method("deep", "those and `request->session->user->second`",
           "(first, request->session->user->second, second)"),
    method("rejected", "rejected by a glob on `request->path`",
           '(first, second) if request->path ~ "/api/*/orders/*"', is_rejected=True),
], [
    Goal("A field three pointers deep against none", f"at most {MOST_ADDED_NS} ns more", judge),
], turns_in_a_run=TURNS)
