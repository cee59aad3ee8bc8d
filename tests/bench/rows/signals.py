"""What a probe that never fires costs a signal, which stops its thread under any ptrace tracer."""

from goals import within
from rows.idle_cost import row

WORK = "a signal and its handler"

ROW = row("signal", WORK, "signal", 50000,
          [within(1.2, f"{WORK}, idle probe", "program", "bare", "us", "µs")])
