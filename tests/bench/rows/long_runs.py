"""Distinct short programs under a low limit on descriptors: exact hits, and what the tracer keeps.

Each program is a copy of targets/procession.c with one marker hit. Memory is anonymous and shared
memory, and so leaves out the pages of mapped files. The API keeps every site and frame for as long
as the tracer lives, so the host cannot stay quite flat.
"""

import json
import os
import shutil
import signal
from pathlib import Path

import harness
import ours
import procfs
from core import Figures, Goal, Method, Row, Sample, Verdict, check_count, scaled
from goals import number
from processes import Failure, Process

PROGRAMS = 10_000
LIMIT = 128
EARLY = 0.1  # the share of the programs after which memory is first read


def _kibibytes(pid: int) -> int:
    status = procfs.status(pid)
    return sum(int(status[key].split()[0]) for key in ("RssAnon", "RssShmem"))


def _check(output: Path, count: int, stacks: bool, table: bool) -> None:
    records = [json.loads(line) for line in output.read_text().splitlines()]
    hits = [record for record in records if record["type"] == ("count" if table else "hit")]
    if not records[-1]["lost_exact"] or records[-1]["lost"]:
        raise Failure(f"the trace is not exact: {records[-1]}")
    check_count("programs with a hit", len({hit["args"]["arg0"] for hit in hits}), count)
    check_count("hits", records[-1]["hits"], count)
    if stacks:
        check_count("whole stacks", sum([frame["symbol"] for frame in hit["stack"][:2]] ==
                                        ["march", "main"] for hit in hits), count)


def _method(name: str, what: str, how: str, *options: str, lags: bool = False) -> Method:
    def measure(scale: float) -> Sample:
        count = max(2, scaled(PROGRAMS, scale))
        first = scaled(count, EARLY)
        folder = harness.scratch()
        output = folder / "trace.json"
        with Process(["prlimit", f"--nofile={LIMIT}", ours.SDT_TRACE, "--json", "-o", output,
                      *options, "procession:march(arg0)", "--",
                      harness.build("procession.c", flags=["-g"]), folder]) as tracer:
            tracer.send(f"{first} {how}")
            tracer.expect("done")
            [command] = harness.children(tracer.pid)
            pids = {"host": tracer.pid, "monitor": procfs.tracer(command)}
            early = {role: _kibibytes(pid) for role, pid in pids.items()}
            if lags:
                os.kill(tracer.pid, signal.SIGSTOP)
            try:
                tracer.send(f"{count - first} {how}")
                tracer.expect("done")
                sample: Sample = {role: max(0, _kibibytes(pid) - early[role]) / (count - first)
                                  for role, pid in pids.items()}
                sample["descriptors"] = max(len(procfs.descriptors(pid)) for pid in pids.values())
            finally:
                os.kill(tracer.pid, signal.SIGCONT)
            tracer.send("0 end")
            tracer.wait()
        _check(output, count, "--stack" in options, "--count" in options)
        shutil.rmtree(folder)
        return sample | {"programs": count}

    return Method(name, what, measure, once=True, ours=True)


def _exact(method: str, work: str) -> Goal:
    def judge(figures: Figures) -> Verdict:
        programs, most = (figures.median(method, key) for key in ("programs", "descriptors"))
        return Verdict(f"{number(programs)} exact, {number(most)} descriptors at the end", None,
                       True)

    return Goal(work, f"exact under {LIMIT} descriptors", judge)


def _growth(method: str, role: str, work: str, most: float) -> Goal:
    def judge(figures: Figures) -> Verdict:
        growth = figures.median(method, role)
        return Verdict(f"{number(growth)} KiB a program", growth / most, growth <= most)

    return Goal(work, f"at most {most:g} KiB a program", judge)


METHODS = [
    _method("kept", "the files stay", "keep"),
    _method("deleted", "each is deleted after its run", "delete"),
    _method("stacks", "deleted, with `--stack`", "delete", "--stack"),
    _method("table", "deleted, with `--stack --count`", "delete", "--stack", "--count"),
    _method("lagging", "deleted, with `--stack`, while the tool is stopped", "delete", "--stack",
            lags=True),
]
GOALS = [
    _exact("kept", "distinct programs"),
    _exact("stacks", "deleted programs, with stacks"),
    _exact("table", "deleted programs, with a table of stacks"),
    _exact("lagging", "deleted programs, with stacks and a stopped reader"),
    _growth("deleted", "monitor", "the monitor's memory over deleted programs", 0.05),
    _growth("deleted", "host", "the tool's memory, which keeps their sites", 1),
    _growth("stacks", "host", "the tool's memory, which keeps their frames too", 4),
]
ROW = Row("programs", f"Distinct short programs under `ulimit -n {LIMIT}`",
          {"descriptors": "Descriptors", "monitor": "Monitor, KiB a program",
           "host": "Tool, KiB a program", "programs": "Programs"},
          METHODS, GOALS)
