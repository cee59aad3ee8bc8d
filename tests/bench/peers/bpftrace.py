"""bpftrace, counting in the kernel or printing every hit to a file."""

import contextlib
import re
from pathlib import Path
from typing import Any, Iterator

import needs
import procfs
from processes import Process
from tracing import Subject, Tally, Tracer, count_lines, output_folder

NEEDS = [needs.program("bpftrace"), needs.root]

# With this in its environment, it prints the same word once all is armed.
READY = "__BPFTRACE_NOTIFY_PROBES_ATTACHED"

# For each processor: 64 MiB. It reports a loss only with the next hit, so the last would go unseen.
RING_PAGES = 16384


def start(program: str, *options: Any, **settings: Any) -> Process:
    environment = {f"BPFTRACE_{name}": value for name, value in settings.items()} | {READY: 1}
    return Process(["bpftrace", "-e", program, *options], env=environment)


def _probes(subject: Subject) -> str:
    if subject.function:
        return ", ".join(f"{kind}:{subject.file}:{subject.function}"
                         for kind in ("uprobe", "uretprobe"))
    return ", ".join(f"usdt:{subject.file}:{subject.provider}:{name}" for name in subject.markers)


@contextlib.contextmanager
def _running(subject: Subject, action: str, output: Path, **settings: Any) -> Iterator[Tally]:
    # With -p it would miss the children.
    scope = [] if subject.forks else ["-p", subject.pid]
    with start(f"{_probes(subject)} {{ {action} }}", "-B", "full", "-o", output, *scope,
               **settings) as tracer:
        tracer.expect(READY, tracer.err)
        yield Tally(tracer.pid, output)
        # After a signal it drops what it has not printed yet.
        procfs.wait_for_sleep(tracer.pid)
        tracer.interrupt()


@contextlib.contextmanager
def _count(subject: Subject) -> Iterator[Tally]:
    with output_folder() as folder:
        with _running(subject, "@hits = count();", folder / "counts") as tally:
            yield tally
        tally.delivered = sum(map(int, re.findall(r"@hits: (\d+)", tally.output.read_text())))


@contextlib.contextmanager
def _print(subject: Subject) -> Iterator[Tally]:
    if subject.text:
        form, values, mark = "%s", f"str(arg{subject.text.argument})", f": {subject.text.prefix}"
    else:
        form, values, mark = "%ld %ld", "arg0, arg1", ": "
    action = f'printf("%llu %d: {form}\\n", nsecs, tid, {values});'
    with output_folder() as folder:
        with _running(subject, action, folder / "lines", PERF_RB_PAGES=RING_PAGES) as tally:
            yield tally
        tally.delivered = count_lines(tally.output, mark)
        losses = re.findall(r"Lost (\d+) events", tally.output.read_text(errors="replace"))
        tally.lost = sum(map(int, losses))


COUNT = Tracer(_count, NEEDS)
PRINTF = Tracer(_print, NEEDS)
