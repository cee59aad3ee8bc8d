"""A row that times one real workload under every tool that can deliver its markers' text.

A virtual core's speed can change by more than a tracer costs, in spells of a second or more. So runs
are short and many, and each is compared with the same process just before attaching and just after
detaching. What "no tracer" shows is the noise that is left.
"""

import contextlib
import dataclasses
from typing import Callable, ContextManager, Iterator, Sequence

import ours
from core import Method, Need, Row, Sample, scaled
from goals import smallest_slowdown
from peers import bpftrace, libbpf, perf
from tracing import Subject, Tally, Tracer


@dataclasses.dataclass(frozen=True)
class Workload:
    # Yields what to trace, and a function that does so many units and returns their nanoseconds.
    start: Callable[[], ContextManager[tuple[Subject, Callable[[int], float]]]]
    unit: str
    hits_in_a_unit: int
    units: int
    units_in_kernel: int  # under the tools whose every hit is a trap
    needs: Sequence[Need]
    batch: int = 1  # the units come in multiples of this

    def in_batches(self, units: int, scale: float) -> int:
        return scaled(units // self.batch, scale) * self.batch


@contextlib.contextmanager
def _no_tracer(_subject: Subject) -> Iterator[Tally]:
    yield Tally()


UNTRACED = Tracer(_no_tracer)

IN_PROCESS = {
    "untraced": ("no tracer", UNTRACED),
    "jump": ("`jump`, to a reader", ours.api("jump", lossless=True)),
    "json": ("`jump`, `--json` to a file", ours.tool("jump", "--lossless")),
}
OUR_KERNEL = {"tracefs": ("`tracefs`, to a reader", ours.api("tracefs"))}
PEERS = {
    "libbpf": ("libbpf, to a reader", libbpf.RING_BUFFER),
    "bpftrace": ("bpftrace `printf` to a file", bpftrace.PRINTF),
    "record": ("`perf record`", perf.RECORD),
}


def _method(name: str, what: str, tracer: Tracer, workload: Workload) -> Method:
    def measure(scale: float) -> Sample:
        full = workload.units if name in IN_PROCESS else workload.units_in_kernel
        units = workload.in_batches(full, scale)
        around = workload.in_batches(workload.units // 2, scale)
        with workload.start() as (subject, work):
            before = work(around)
            with tracer.attach(subject) as tally:
                traced = work(units) / units
            untraced = (before + work(around)) / (2 * around)
        if tracer is not UNTRACED:
            tally.check(units * workload.hits_in_a_unit, may_lose=True)
        return {"percent": (traced / untraced - 1) * 100, "ns": traced, "lost": tally.lost}

    return Method(name, what, measure, [*workload.needs, *tracer.needs], ours=tracer.ours)


def row(name: str, title: str, workload: Workload) -> Row:
    methods = [_method(key, what, tracer, workload)
               for key, (what, tracer) in (IN_PROCESS | OUR_KERNEL | PEERS).items()]
    columns = {"percent": "Slowdown, %", "ns": f"ns a {workload.unit}", "lost": "Lost"}
    return Row(name, title, columns, methods,
               [smallest_slowdown(title, "jump", list(PEERS), "percent")], turns_in_a_run=3)
