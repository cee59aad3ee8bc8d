"""The kinds of goal that rows share."""

import math
from typing import Sequence

from core import Figures, Goal, Verdict


def number(value: float) -> str:
    """Three digits, or all that come before the point."""
    if value == int(value) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{min(4, 2 - math.floor(math.log10(abs(value))))}f}"


def _against(figures: Figures, ours: str, theirs: str, key: str,
             unit: str) -> tuple[float, float, str]:
    mine, other = figures.median(ours, key), figures.median(theirs, key)
    return mine, other, f"{number(mine)} against {number(other)} {unit}"


def within(factor: float, work: str, ours: str, theirs: str, key: str, unit: str) -> Goal:
    """Our figure is at most `factor` times theirs."""

    def judge(figures: Figures) -> Verdict:
        mine, other, text = _against(figures, ours, theirs, key, unit)
        return Verdict(text, mine / other, mine <= factor * other)

    return Goal(work, "no more" if factor == 1 else f"at most {factor:g} times", judge)


def better(factor: float, how: str, work: str, ours: str, theirs: str, key: str, unit: str,
           more_is_better: bool = False) -> Goal:
    """Our figure is at least `factor` times better. `how` is a word such as "cheaper"."""

    def judge(figures: Figures) -> Verdict:
        mine, other, text = _against(figures, ours, theirs, key, unit)
        ratio = mine / other if more_is_better else other / mine
        return Verdict(text, ratio, ratio >= factor)

    return Goal(work, f"{factor:g} times {how}", judge)


def smallest_slowdown(work: str, ours: str, peers: Sequence[str], key: str) -> Goal:
    """The figures are in percent. The ratio is the best peer's time over ours."""

    def judge(figures: Figures) -> Verdict:
        measured = list(filter(figures.has, peers)) or peers
        best = min(measured, key=lambda peer: figures.median(peer, key))
        mine, other = figures.median(ours, key), figures.median(best, key)
        text = f"{mine:+.1f}% against {other:+.1f}% for {best}"
        if lost := max(figures.values(ours, "lost")):
            text += f", but up to {number(lost)} lost"
        if absent := [peer for peer in peers if peer not in measured]:
            text += f"; without {', '.join(absent)}"
        return Verdict(text, (100 + other) / (100 + mine), mine < other and not lost)

    return Goal(work, "the smallest slowdown", judge)
