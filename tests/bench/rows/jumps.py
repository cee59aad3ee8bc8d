"""How many sites of real programs become jumps, and what one probe costs a running Go server."""

import contextlib
import functools
import re
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence

import copies
import elf
import harness
import needs
import ours
from core import Figures, Goal, Method, Need, Row, Sample, Verdict, check_count, scaled
from processes import Argv, Failure, Process, call
from tracing import output_folder

SITE = re.compile(r"^sdt-trace: (\S.*?) at (0x\w+).*? in (/\S+): (?:auxiliary, )?"
                  r"(jump|breakpoint|refused)(?:: (.+))?$", re.MULTILINE)

MOST_NOTES = 8
COLUMNS = {"sites": "Sites", "jumps": "Jumps"}


def _tally(report: str) -> Sample:
    """Counts the instructions that -v names, with those that only serve to pair calls."""
    sites = {(file, address): (name, mechanism, why)
             for name, address, file, mechanism, why in SITE.findall(report)}
    left = [f"`{name[:60]}` at {address}: {mechanism}, {why or 'with no reason'}"
            for (_, address), (name, mechanism, why) in sites.items() if mechanism != "jump"]
    more = [f"and {len(left) - MOST_NOTES} more"] if len(left) > MOST_NOTES else []
    if not sites:
        raise Failure("no site is named")
    return {"sites": len(sites), "jumps": len(sites) - len(left), "notes": left[:MOST_NOTES] + more}


def _trace(folder: Path, probes: Sequence[str]) -> Argv:
    return [ours.SDT_TRACE, "-b", "jump", "-v", "--count", "--json", "-o", folder / "counts",
            *probes]


def _launch(probes: Sequence[str], command: Argv) -> str:
    with output_folder() as folder:
        return call([*_trace(folder, probes), "--", *command]).err.text


def _share(least: float, work: str, methods: Sequence[str]) -> Goal:
    def judge(figures: Figures) -> Verdict:
        sites, jumps = (sum(figures.median(method, key) for method in methods) for key in COLUMNS)
        return Verdict(f"{jumps:,} of {sites:,}, {jumps / sites:.2%}", None, jumps >= least * sites)

    return Goal(work, "all" if least == 1 else f"{100 * least:g}%", judge)


def _x86_64() -> Optional[str]:
    return None if harness.MACHINE == "x86_64" else "needs x86-64"


# ---- Markers ----

def _markers(name: str, what: str, need: Need, providers: Sequence[str],
             command: Callable[[], Argv]) -> Method:
    def measure(_scale: float) -> Sample:
        report = _launch([f"{provider}:*" for provider in providers], command())
        files = {site[2] for site in SITE.findall(report)}
        sample = _tally(report)
        check_count("sites", sample["sites"], sum(len(elf.notes(Path(file))) for file in files))
        return sample

    return Method(name, what, measure, [need], once=True, ours=True)


def _stubs() -> Argv:
    library = harness.build("x86_64/stubs.S", flags=["-shared", "-nostdlib"], name="stubs.so")
    return [harness.build("x86_64/stubs.c", flags=[library])]


ROW = Row("jumps", "Markers that become jumps", COLUMNS, [
    _markers("python", "CPython", needs.program(copies.PYTHON), ["python"],
             lambda: [copies.PYTHON, "--version"]),
    _markers("ruby", "Ruby", needs.program("ruby3.1"), ["ruby"], lambda: ["ruby3.1", "--version"]),
    _markers("postgresql", "PostgreSQL", copies.need_postgresql, ["postgresql"],
             lambda: [copies.postgresql_folder() / "postgres", "--version"]),
    _markers("jvm", "OpenJDK", needs.program("java"), ["hotspot*", "hs_private"],
             lambda: ["java", "-XX:-UsePerfData", "--version"]),
    _markers("stubs", "a library in libstapsdt's layout", _x86_64, ["test"], _stubs),
], [
    _share(1, "jumps at the markers of CPython, Ruby, PostgreSQL and the JVM",
           ["python", "ruby", "postgresql", "jvm"]),
    _share(1, "jumps at markers in libstapsdt's layout", ["stubs"]),
])


# ---- Entries and returns ----

def _every_function(file: object) -> list[str]:
    return [f"{kind}:{file}:*()" for kind in ("uprobe", "uretprobe")]


def _launched(name: str, what: str, need: Need, command: Callable[[], Argv],
              file: Optional[str] = None) -> Method:
    def measure(_scale: float) -> Sample:
        return _tally(_launch(_every_function(file or command()[0]), command()))

    return Method(name, what, measure, [need], once=True, ours=True)


@functools.cache
def _go_server() -> Path:
    return harness.build_go("../bench/workloads/server.go")


def _serve(server: Process, ms: int) -> dict[str, int]:
    server.send(ms)
    return server.figures("requests")


@contextlib.contextmanager
def _attached(server: Process, probes: Sequence[str]) -> Iterator[Process]:
    with output_folder() as folder:
        with Process([*_trace(folder, probes), "-p", server.pid]) as tracer:
            tracer.expect(ours.READY, tracer.err)
            yield tracer
            tracer.interrupt()


def _running_go(_scale: float) -> Sample:
    with Process([_go_server()]) as server:
        _serve(server, 300)
        with _attached(server, _every_function(_go_server())) as tracer:
            _serve(server, 300)
        _serve(server, 1)
    return _tally(tracer.err.text)


def _compiled_at_o1() -> Argv:
    return [harness.build("rounds/compiled.c", "rounds/throwing.cc", "rounds/driver.c",
                          flags=["-O1", "-pthread", "-lstdc++"]), "once"]


FUNCTIONS = Row("reach", "Entries and returns that become jumps", COLUMNS, [
    _launched("python", "all that python3.11 exports", needs.program(copies.PYTHON),
              lambda: [copies.PYTHON, "--version"]),
    _launched("libc", "libc, with its debug file", needs.program("true"), lambda: ["true"], "libc"),
    _launched("node", "Node", needs.program("node"),
              lambda: [harness.need("node").resolve(), "--version"]),
    _launched("O1", "a C program at `-O1`", needs.program("g++"), _compiled_at_o1),
    _launched("go", "a Go server that is launched", needs.program("go"),
              lambda: [_go_server(), "end"]),
    Method("running", "a Go server that is running", _running_go, [needs.program("go")], once=True,
           ours=True),
], [
    _share(0.999, "jumps at the entries and returns of python3.11", ["python"]),
    _share(0.999, "jumps at the entries and returns of libc", ["libc"]),
    _share(0.999, "jumps at the entries and returns of Node", ["node"]),
    _share(0.95, "jumps in a Go server that is launched", ["go"]),
    _share(0.95, "jumps in a Go server that is running", ["running"]),
])


# ---- One probe on a running Go server ----

def _throughput(name: str, what: str, kinds: Sequence[str]) -> Method:
    def measure(scale: float) -> Sample:
        probes = [f"{kind}:{_go_server()}:main.serve()" for kind in kinds]
        with Process([_go_server()]) as server:
            _serve(server, scaled(200, scale))
            with _attached(server, probes) if probes else contextlib.nullcontext():
                served = _serve(server, scaled(1500, scale))
        return {"rate": served["requests"] * 1e9 / served["ns"]}

    return Method(name, what, measure, [needs.program("go")], ours=bool(kinds))


def _judge_throughput(figures: Figures) -> Verdict:
    traced, untraced = (figures.median(method, "rate") for method in ("jump", "untraced"))
    return Verdict(f"{traced:,.0f} against {untraced:,.0f} requests a second", traced / untraced,
                   traced >= 0.9 * untraced)


GO_SERVER = Row("goserver", "A running Go server", {"rate": "Requests a second"}, [
    _throughput("untraced", "untraced", []),
    _throughput("jump", "the entry and the returns of its handler", ["uprobe", "uretprobe"]),
], [Goal("a Go server with a probe on its handler", "90% of its throughput", _judge_throughput)])
