"""libsdtrace, through its API and through sdt-trace."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any, Iterator

import harness
import needs
from core import check_count
from processes import Process, call
from tracing import Subject, Tally, Tracer, count_lines, output_folder

SDT_TRACE = harness.BUILD / "bin" / "sdt-trace"
SDT_LIST = harness.BUILD / "bin" / "sdt-list"
READER = harness.BUILD / "tests" / "bench" / "reader"

READY = "^sdt-trace: tracing"


def sites(file: Path, provider: str, name: str) -> list[dict[str, Any]]:
    return harness.json_lines(call([SDT_LIST, "--json", "-m", f"{provider}:{name}", file]).out.text)


def probes(subject: Subject) -> list[str]:
    if subject.probe:
        return [subject.probe]
    if subject.function:
        return [f"{kind}:{subject.file}:{subject.function}()" for kind in ("uprobe", "uretprobe")]
    fields = f"(text=str(arg{subject.text.argument}))" if subject.text else ""
    return [f"usdt:{subject.file}:{subject.provider}:{name}{fields}" for name in subject.markers]


def summary(path: Path) -> dict[str, Any]:
    """The last line of a JSON trace."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
        return json.loads(file.readlines()[-1])


def api(backend: str, lossless: bool = False) -> Tracer:
    """reader.c, which takes and checks every hit."""

    @contextlib.contextmanager
    def attach(subject: Subject) -> Iterator[Tally]:
        with Process([READER, backend, "lossless" if lossless else "lossy", subject.check,
                      subject.pid, *probes(subject)]) as reader:
            reader.expect("^ready")
            tally = Tally(reader.pid)
            yield tally
            reader.interrupt()
        totals = reader.figures("delivered")
        tally.delivered, tally.lost = totals["delivered"], totals["lost"]
        tally.cpu_ns = totals["cpu_ns"]

    return Tracer(attach, [needs.backend(backend)], ours=True)


def tool(backend: str, *options: str) -> Tracer:
    """sdt-trace --json, to a file."""

    @contextlib.contextmanager
    def attach(subject: Subject) -> Iterator[Tally]:
        with output_folder() as folder:
            output = folder / "trace.json"
            with Process([SDT_TRACE, "-b", backend, "--json", "-o", output, *options,
                          "-p", subject.pid, *probes(subject)]) as tracer:
                tracer.expect(READY, tracer.err)
                tally = Tally(tracer.pid, output)
                yield tally
                tracer.interrupt()
            totals = summary(output)
            tally.delivered, tally.lost = totals["hits"], totals["lost"]
            if "--count" not in options:
                mark = f'"text":"{subject.text.prefix}' if subject.text else '"type":"hit"'
                check_count("hits in the file", count_lines(output, mark), tally.delivered)

    return Tracer(attach, [needs.backend(backend)], ours=True)
