"""The rows of the benchmark, in the order in which they run and are reported."""

from rows import (breakpoints, calls, hit, idle_cost, jumps, jvm, large, launch, listing, long_runs,
                  long_starts, members, memory, output, pgbench, python, reader, signals, stops,
                  strings, threads)

ROWS = {module.ROW.name: module.ROW for module in (
    hit, strings, members, calls, threads, reader, output, breakpoints, jumps, launch, jvm, listing,
    memory, pgbench, python, large, stops)}
ROWS |= {row.name: row for row in (*idle_cost.ROWS, signals.ROW)}
ROWS |= {row.name: row for row in (jumps.FUNCTIONS, jumps.GO_SERVER)}
ROWS |= {row.name: row for row in (long_runs.ROW, *long_starts.ROWS)}
