"""Whether two threads on one site slow each other.

The reader needs a processor too, so with only two the time on the wall includes waiting for one,
and the threads' own processor time is the measure of contention. A lost hit costs less than a
delivered one, so each verdict gives the loss. A thread that is alone reads the clock more cheaply,
so the one that two are compared with has an idle thread beside it.
"""

import dataclasses

import needs
import ours
from core import Figures, Goal, Row, Verdict
from goals import number, within
from loops import attached

HITS = 15_000_000


def _goal(work: str, key: str) -> Goal:
    plain = within(1.2, work, "two", "one", key, "ns")

    def judge(figures: Figures) -> Verdict:
        verdict = plain.judge(figures)
        two, one = (number(figures.median(name, "lost_percent")) for name in ("two", "one"))
        return dataclasses.replace(verdict, measured=f"{verdict.measured}; {two}% and {one}% lost")

    return dataclasses.replace(plain, judge=judge)


ROW = Row("threads", "Two threads on one site, not lossless",
          {"ns": "ns a hit", "cpu_ns": "Own CPU, ns", "lost_percent": "Lost, %"}, [
    attached("one", "one thread, and an idle one", ours.api("jump"), HITS, loop="ordered",
             may_lose=True),
    attached("two", "two threads", ours.api("jump"), HITS, threads=2, may_lose=True,
             needs=[needs.two_processors]),
], [
    _goal("two threads against one, by their own CPU time", "cpu_ns"),
    _goal("two threads against one, by the clock", "ns"),
])
