"""From starting a tracer on python3.11 until the first event comes out of it."""

import functools
import re
import time
from pathlib import Path
from typing import Callable, Sequence

import copies
import harness
import needs
import ours
from core import Method, Need, Row, Sample, check_count
from goals import better
from peers import bpftrace
from processes import Process

CALLS = 10


@functools.cache
def _command() -> list[str | Path]:
    script = harness.scratch() / "short.py"
    script.write_text(f"def leaf(): pass\nfor _ in range({CALLS}): leaf()\n")
    return [copies.python(), "-I", "-S", script]


def _sdt_trace(backend: str) -> Process:
    return Process([ours.SDT_TRACE, "-b", backend, "python:function__return(name=str(arg1))", "--",
                    *_command()])


def _bpftrace() -> Process:
    probe = f"usdt:{copies.python()}:python:function__return"
    return bpftrace.start(probe + r' { printf("name=\"%s\"\n", str(arg1)); }', "-B", "line", "-c",
                          " ".join(map(str, _command())))


def _method(name: str, what: str, start: Callable[[], Process], wants: Sequence[Need]) -> Method:
    def measure(_scale: float) -> Sample:
        with start() as tracer:
            tracer.expect('name="')
            first = time.monotonic()
            ended = tracer.wait()
        check_count("returns", len(re.findall('name="leaf"', tracer.out.text)), CALLS)
        return {"ms": (first - tracer.started) * 1e3, "whole_ms": (ended - tracer.started) * 1e3}

    return Method(name, what, measure, [needs.program(copies.PYTHON), *wants])


ROW = Row("launch", "Launching python3.11",
          {"ms": "To the first event, ms", "whole_ms": "To the end, ms"}, [
    _method("jump", "`jump`", lambda: _sdt_trace("jump"), []),
    _method("tracefs", "`tracefs`", lambda: _sdt_trace("tracefs"), [needs.backend("tracefs")]),
    _method("bpftrace", "bpftrace", _bpftrace, bpftrace.NEEDS),
], [
    better(10, "faster", "launch to first event on python3.11 against bpftrace", "jump", "bpftrace",
           "ms", "ms"),
])
