"""Hits a second that reach a file, from the first hit until the file stops growing."""

import time
from pathlib import Path

import harness
import loops
import ours
from core import Method, Row, Sample, scaled
from goals import better
from peers import bpftrace
from processes import Failure
from tracing import Tracer, count_lines

QUIET_SECONDS = 0.25

# Fewer would not fill a tool's output buffer.
FEWEST_HITS = 10_000


def _last_write(path: Path) -> float:
    """Detaching is no part of writing, so this is asked while the tracer still runs."""

    def is_quiet() -> bool:
        status = path.stat()
        return status.st_size > 0 and time.time() - status.st_mtime > QUIET_SECONDS

    harness.wait_until(is_quiet, f"{path} to stop growing")
    return path.stat().st_mtime


def _method(name: str, what: str, tracer: Tracer, mark: str, hits: int) -> Method:
    def measure(scale: float) -> Sample:
        count = max(FEWEST_HITS, scaled(hits, scale))
        with loops.waiting() as (target, subject), tracer.attach(subject) as tally:
            start = time.time()
            timing = loops.fire(target, count)
            # A file's times are only as fine as the kernel's tick.
            seconds = max(_last_write(tally.output) - start, timing["wall_ns"] / 1e9)
            size = tally.output.stat().st_size
            written = count_lines(tally.output, mark)
        tally.check(count, may_lose=True)
        if not written:
            raise Failure("no hit was written before the tracer was stopped")
        return {"rate": written / seconds, "bytes": size / written, "lost": tally.lost}

    return Method(name, what, measure, tracer.needs, ours=tracer.ours)


ROW = Row("json", "Writing every hit to a file",
          {"rate": "Hits a second", "bytes": "Bytes a hit", "lost": "Lost"}, [
    _method("jump", "`sdt-trace -b jump --lossless --json`", ours.tool("jump", "--lossless"),
            '"type":"hit"', 2_000_000),
    _method("bpftrace", "bpftrace `printf`", bpftrace.PRINTF, ": ", 400_000),
], [
    better(5, "as many", "`--json` to a file against bpftrace `printf`", "jump", "bpftrace", "rate",
           "a second", more_is_better=True),
])
