"""What a row of the benchmark is: methods that take turns, and goals for their figures."""

import dataclasses
import statistics
import sys
from typing import Any, Callable, Iterable, Optional, Sequence

import processes

# One run's figures by name. Under "notes" it may have lines of text instead.
Sample = dict[str, Any]

# What became of one method: its "samples", or why it was "skipped" or "failed".
Outcome = dict[str, Any]

# Says why something cannot run here, or returns None.
Need = Callable[[], Optional[str]]


@dataclasses.dataclass(frozen=True)
class Method:
    name: str
    what: str
    measure: Callable[[float], Sample]  # takes the scale
    needs: Sequence[Need] = ()
    once: bool = False  # it takes long, or always gives the same
    ours: bool = False


class Unmeasured(Exception):
    """A goal wants the figures of a method that has none."""


class Figures:
    """The outcomes of a row's methods."""

    def __init__(self, outcomes: dict[str, Outcome]) -> None:
        self.outcomes = outcomes

    def has(self, method: str) -> bool:
        return "samples" in self.outcomes.get(method, {})

    def values(self, method: str, key: str) -> list[float]:
        if not self.has(method):
            raise Unmeasured(method)
        return [sample[key] for sample in self.outcomes[method]["samples"] if key in sample]

    def median(self, method: str, key: str) -> float:
        return statistics.median(self.values(method, key))


@dataclasses.dataclass(frozen=True)
class Verdict:
    measured: str
    ratio: Optional[float]
    met: Optional[bool]  # None for a figure that is only reported


@dataclasses.dataclass(frozen=True)
class Goal:
    work: str
    wanted: str
    judge: Callable[[Figures], Verdict]


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    title: str
    columns: dict[str, str]  # a sample's keys and their headings; the first is the main one
    methods: Sequence[Method]
    goals: Sequence[Goal]
    turns_in_a_run: int = 1


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))


def check_count(what: str, got: int, wanted: int) -> None:
    if got != wanted:
        raise processes.Failure(f"{what}: {got}, where there should be {wanted}")


def _take_turn(method: Method, outcome: Outcome, scale: float) -> None:
    try:
        with processes.leaving_nothing():
            outcome["samples"].append(method.measure(scale))
    # The tests' harness reports with assertions.
    except (processes.Failure, AssertionError, OSError) as error:
        del outcome["samples"]
        outcome["failed"] = str(error).strip()
        print(f"{method.name} failed: {outcome['failed']}", file=sys.stderr)


def _first_obstacle(needs: Iterable[Need]) -> Optional[str]:
    return next(filter(None, (need() for need in needs)), None)


def run(methods: Sequence[Method], turns: int, scale: float) -> dict[str, Outcome]:
    """The methods take turns, so that a slow spell of the machine falls on all alike."""
    outcomes: dict[str, Outcome] = {}
    for method in methods:
        obstacle = _first_obstacle(method.needs)
        outcomes[method.name] = {"skipped": obstacle} if obstacle else {"samples": []}
    for turn in range(turns):
        # In alternate directions, so that none always comes after the same other.
        for method in reversed(methods) if turn % 2 else methods:
            if "samples" in outcomes[method.name] and not (method.once and turn):
                _take_turn(method, outcomes[method.name], scale)
    return outcomes
