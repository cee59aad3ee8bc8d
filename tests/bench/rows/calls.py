"""What a function's entry and return cost together.

jump and uftrace both record the time and the function at each, with no arguments. uftrace adds the
depth and writes to a file; jump adds the stack pointer, and its reader pairs and times the calls.
"""

import needs
import ours
from core import Row
from goals import within
from loops import attached, launched, untraced
from peers import bpftrace, launchers

ROW = Row("calls", "A function's entry and return", {"ns": "ns a call"}, [
    launched("untraced", "no tracer", untraced("calls"), 50_000_000),
    attached("jump", "`jump`, lossless: times both, and pairs them in the reader",
             ours.api("jump", lossless=True), 5_000_000, loop="calls"),
    launched("uftrace", "uftrace `-P`: times both, to a file", launchers.uftrace, 2_500_000,
             [needs.program("uftrace")]),
    attached("bpftrace", "bpftrace uprobe and uretprobe: `count()`", bpftrace.COUNT, 50_000,
             loop="calls"),
    launched("ltrace", "ltrace `-c`, on one core", launchers.ltrace, 4_000,
             [needs.program("ltrace")], pin=True),
], [
    within(0.5, "entry and return on `jump` against uftrace `-P`", "jump", "uftrace", "ns", "ns"),
])
