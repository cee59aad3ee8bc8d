"""Results as tables, for a terminal or in Markdown."""

import dataclasses
import re
import statistics
from typing import Any, Iterator

from core import Figures, Goal, Method, Outcome, Row, Unmeasured
from goals import number
from rows import ROWS

Results = dict[str, Any]


@dataclasses.dataclass
class Table:
    title: str
    lines: list[list[str]]  # the headings come first
    numeric: range  # the columns that are aligned to the right
    notes: list[str]


def _cells(row: Row, method: Method, figures: Figures) -> Iterator[str]:
    for index, key in enumerate(row.columns):
        values = figures.values(method.name, key)
        yield number(statistics.median(values)) if values else ""
        if index == 0:
            yield f"{number(min(values))} to {number(max(values))}" if len(values) > 1 else ""


def _remarks(outcome: Outcome) -> list[str]:
    for state in ("skipped", "failed"):
        if state in outcome:
            return [f"{state}: {outcome[state].splitlines()[0]}"]
    return outcome["samples"][0].get("notes", [])


def row_table(row: Row, outcomes: dict[str, Outcome]) -> Table:
    figures = Figures(outcomes)
    main, *others = row.columns.values()
    lines = [["Method", main, "Range", *others]]
    notes = [f"Each run is {row.turns_in_a_run} samples."] if row.turns_in_a_run > 1 else []
    for method in row.methods:
        if figures.has(method.name):
            lines.append([method.what, *_cells(row, method, figures)])
        if method.name in outcomes:
            notes += [f"{method.what}: {remark}" for remark in _remarks(outcomes[method.name])]
    used = [any(column[1:]) for column in zip(*lines)]
    lines = [[cell for cell, keep in zip(line, used) if keep] for line in lines if any(used)]
    return Table(f"{row.title} (`{row.name}`)", lines, range(1, len(used)), notes)


def _verdict(goal: Goal, figures: Figures) -> list[str]:
    try:
        verdict = goal.judge(figures)
    except Unmeasured as absent:
        [name] = absent.args
        state = next(iter(figures.outcomes.get(name, ["not run"])))
        return [goal.work, f"{name}: {state}", "", goal.wanted, "unknown"]
    return [goal.work, verdict.measured, "" if verdict.ratio is None else number(verdict.ratio),
            goal.wanted, {True: "yes", False: "no", None: ""}[verdict.met]]


def goal_table(results: Results) -> Table:
    lines = [_verdict(goal, Figures(outcomes))
             for name, outcomes in results["rows"].items() for goal in ROWS[name].goals]
    host = results["host"]
    virtual = f" under {host['hypervisor']}" if host["hypervisor"] else ""
    versions = (f"{name} {re.sub(r'^[0-9]+:|[-+~].*', '', version)}"
                for name, version in host["versions"].items())
    return Table("Goals", [["Work", "Measured", "Ratio", "Goal", "Met"], *lines], range(2, 3), [
        f"Medians of {results['runs']} interleaved runs at scale {results['scale']:g}, "
        f"of commit {host['commit'] or 'unknown'}; the load was {host['load']} at the start.",
        f"{host['cores']} cores of {host['processor']}{virtual}, {host['memory_gib']} GiB, "
        f"Linux {host['kernel']}, {host['system']}.",
        f"{', '.join(versions)}."])


def as_text(table: Table) -> str:
    lines = [[cell.replace("`", "") for cell in line] for line in table.lines]
    widths = [max(map(len, column)) for column in zip(*lines)]
    body = ["  ".join(cell.rjust(width) if index in table.numeric else cell.ljust(width)
                      for index, (cell, width) in enumerate(zip(line, widths))).rstrip()
            for line in lines]
    indented = (f"  {line}" for line in [*body, *(f"- {note}" for note in table.notes)])
    return "\n".join([table.title, *indented, ""]).replace("`", "")


def as_markdown(table: Table) -> str:
    lines = table.lines[:1] + [["---"] * len(head) for head in table.lines[:1]] + table.lines[1:]
    parts = [f"## {table.title}", "\n".join(f"| {' | '.join(line)} |" for line in lines),
             "\n".join(f"- {note}" for note in table.notes)]
    return "\n\n".join(filter(None, parts)) + "\n"


def tables(results: Results) -> list[Table]:
    return [goal_table(results),
            *(row_table(ROWS[name], outcomes) for name, outcomes in results["rows"].items())]
