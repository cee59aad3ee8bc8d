"""libbpf's USDT support, with a ring buffer and batched wake-ups."""

import contextlib
from pathlib import Path
from typing import Iterator

import harness
import needs
from peers import HERE
from processes import Process
from tracing import Subject, Tally, Tracer

ARCHITECTURES = {"x86_64": "x86", "aarch64": "arm64"}


def _programs(text_argument: int) -> Path:
    flags = ["-target", "bpf", "-g", "-c", f"-D__TARGET_ARCH_{ARCHITECTURES[harness.MACHINE]}",
             f"-I/usr/include/{harness.MACHINE}-linux-gnu", f"-DTEXT_ARGUMENT={text_argument}"]
    return harness.build(HERE / "libbpf_programs.c", cc="clang", flags=flags)


@contextlib.contextmanager
def _attach(subject: Subject) -> Iterator[Tally]:
    with Process([harness.build(HERE / "libbpf_reader.c", flags=["-lbpf"]),
                  _programs(subject.text.argument if subject.text else 0), subject.check,
                  subject.file, subject.provider, *subject.markers]) as reader:
        reader.expect("^ready")
        tally = Tally(reader.pid)
        yield tally
        reader.interrupt()
    totals = reader.figures("delivered")
    tally.delivered, tally.lost = totals["delivered"], totals["lost"]


RING_BUFFER = Tracer(_attach, [needs.header("bpf/usdt.bpf.h"), needs.program("clang"), needs.root])
