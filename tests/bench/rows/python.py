"""A Python script that does little but call, with the function's name at every return."""

import contextlib
from typing import Callable, Iterator

import copies
import loops
import needs
import slowdown
from processes import Process
from tracing import Subject, Text


@contextlib.contextmanager
def _start() -> Iterator[tuple[Subject, Callable[[int], float]]]:
    with Process([copies.python(), "-I", "-S", loops.HERE / "workloads" / "calls.py"]) as script:
        script.expect("^ready")
        name = Text(1, "leaf")
        yield (Subject(script.pid, copies.python(), "python", ["function__return"], name),
               lambda calls: loops.fire(script, calls)["wall_ns"])


ROW = slowdown.row("python", "Python with every return", slowdown.Workload(
    _start, "call", hits_in_a_unit=1, units=2_000_000, units_in_kernel=50_000,
    needs=[needs.program(copies.PYTHON)]))
