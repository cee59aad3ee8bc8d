"""What a probe that never fires costs a command that loads libraries, forks, or runs programs.

A probe in the program alone leaves other programs nothing to arm, and one in libc has to be armed
at each exec. The goals judge the command as it is usually run, on all cores. It also runs on one,
where no core has to be woken from idle, which is dear in a virtual machine.
"""

from pathlib import Path
from typing import Callable

import harness
import ours
import peers
from core import Figures, Goal, Method, Row, Sample, Verdict, check_count, scaled
from goals import number, within
from processes import Argv, call, pinned
from tracing import output_folder

HERE = Path(__file__).resolve().parents[1]

# Runs a command, and gives the nanoseconds that it prints.
Runner = Callable[[Argv], int]


def _untraced(command: Argv) -> int:
    return call(command).figures("ns")["ns"]


def _followed(command: Argv) -> int:
    return _untraced([harness.build(peers.HERE / "bare_follower.c"), *command])


def _traced(probe: str) -> Runner:
    def run(command: Argv) -> int:
        with output_folder() as folder:
            output = folder / "trace.json"
            took = _untraced([ours.SDT_TRACE, "--json", "-o", output, probe, "--", *command])
            totals = ours.summary(output)
        check_count("hits", totals["hits"] + totals["lost"], 0)
        return took

    return run


def _floor(work: str) -> Goal:
    def judge(figures: Figures) -> Verdict:
        bare, untraced = figures.median("bare", "us"), figures.median("untraced", "us")
        return Verdict(f"{number(bare)} against {number(untraced)} µs", bare / untraced, None)

    return Goal(f"{work} under a bare ptrace loop", "", judge)


def row(name: str, work: str, operation: str, rounds: int, goals: list[Goal],
        threads: int = 0) -> Row:
    def method(key: str, what: str, run: Runner) -> Method:
        def measure(scale: float) -> Sample:
            command = [harness.build(HERE / "idle_cost.c", flags=["-pthread"]), operation,
                       scaled(rounds, scale), scaled(threads, min(scale, 1)) if threads else 0]
            with pinned():
                on_one = run(command)
            return {"us": run(command) / 1e3, "one_us": on_one / 1e3}

        return Method(key, what, measure)

    methods = [
        method("untraced", "untraced", _untraced),
        method("bare", "a bare ptrace loop", _followed),
        method("program", "a probe in the program", _traced("uprobe:never")),
        method("libc", "a probe in libc", _traced("uprobe:libc:mkfifo")),
    ]
    return Row(name, f"A probe that never fires: {work}",
               {"us": "µs a round", "one_us": "On one core"}, methods, [*goals, _floor(work)])


def _row(name: str, work: str, factor: float, operation: str, rounds: int, threads: int = 0) -> Row:
    return row(name, work, operation, rounds, [
        within(factor, f"{work}, idle probe in the program", "program", "untraced", "us", "µs"),
        within(factor, f"{work}, idle probe in libc", "libc", "untraced", "us", "µs"),
    ], threads)


ROWS = [
    _row("dlopen", "`dlopen` and `dlclose`", 3, "dlopen", 2000),
    _row("dlopen500", "`dlopen` and `dlclose` among 500 threads", 3, "dlopen", 2000, 500),
    _row("fork", "`fork` and `wait`", 3, "fork", 1000),
    _row("shell", "a shell loop of `/bin/true`", 2, "shell", 300),
]
