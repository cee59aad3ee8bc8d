"""What one hit of a marker with a string of 45 bytes costs its thread."""

import ours
from core import Row
from goals import within
from loops import attached
from peers import perf

ROW = Row("string", "A marker hit with a string", {"cpu_ns": "CPU ns a hit"}, [
    attached("jump", "`jump`, lossless", ours.api("jump", lossless=True), 5_000_000, "text"),
    attached("tracefs", "`tracefs`", ours.api("tracefs"), 40_000, "text"),
    attached("record", "`perf record`", perf.RECORD, 40_000, "text"),
], [
    within(1.5, "`tracefs` hit with a string against `perf record`", "tracefs", "record", "cpu_ns",
           "ns"),
])
