"""What the tests of sdt-trace's tables and pictures share."""

import json
import signal
import time

import harness
from behaviour import WORKLOADS

INTERVAL = r'^\{"type":"interval".*\n'
CLOCK_ERROR = 20_000  # nanoseconds, over the two ends of a span


def spans():
    return harness.build("spans.c", flags=["-pthread"])


def thrower():
    return harness.build(WORKLOADS / "throw.cc", cc="g++", flags=["-g", "-pthread"])


def of(records, kind):
    return [record for record in records if record["type"] == kind]


def callers(record):
    return [frame["symbol"] for frame in record.get("stack", [])]


def run(case, words, command, status=0, **options):
    """Traces a command with --json, on the case's backend if it has one.

    Returns the process, whose `records` are the trace and whose output is the command's.
    """
    output = harness.scratch() / "trace.json"
    backend = ["-b", case.backend] if getattr(case, "backend", None) else []
    done = case.call([harness.tool("sdt-trace"), *backend, "--json", "-o", output, *words, "--",
                      *command], status, **options)
    done.records = harness.json_lines(output.read_text(encoding="utf-8"))
    return done


def next_report(tracer):
    """The rows of an interval that began after this call, and the line that opens it."""
    now = time.monotonic_ns()
    while (opening := json.loads(tracer.out.expect(INTERVAL)[0]))["start"] < now:
        continue
    rows = tracer.out.expect(r'((?:.*\n)*?)(?=\{"type":"interval".*\n)')[1]
    return [row for row in harness.json_lines(rows) if "probe" in row], opening


class Session:
    """targets/spans.c with sdt-trace attached."""

    def __init__(self, case, *words, **options):
        self.case = case
        self.target = case.start([spans()])
        self.target.out.expect("ready\n")
        self.tracer = case.start([harness.tool("sdt-trace"), *words, "-p", self.target.pid],
                                 **options)
        self.times = {}

    def armed(self):
        self.tracer.err.expect("^sdt-trace: tracing")
        return self

    def do(self, *lines):
        for line in lines:
            self.target.send(line)
            self.times[line] = tuple(map(int, self.target.out.line().split()))
        return self

    def do_unread(self, *lines):
        """With the reader stopped, so that a small ring overflows and no pause is noticed."""
        self.tracer.kill(signal.SIGSTOP)
        self.tracer.wait_for_stop()
        self.do(*lines)
        self.tracer.kill(signal.SIGCONT)
        return self

    def finish(self):
        self.target.close_input()
        self.case.assertEqual((self.target.wait(), self.tracer.wait()), (0, 0), self.tracer.stderr)
        return self.tracer.stdout

    def records(self):
        return harness.json_lines(self.finish())

    def assert_between(self, duration, first, last):
        """By the target's clock, this is the time from some moment of one line to one of another."""
        start, end = self.times[first], self.times[last]
        self.case.assertGreaterEqual(duration, end[0] - start[1] - CLOCK_ERROR)
        self.case.assertLessEqual(duration, end[1] - start[0] + CLOCK_ERROR)
