"""What one hit of a marker with a semaphore and two integers costs its thread."""

import needs
import ours
from core import Row
from goals import better, within
from loops import attached, launched, untraced
from peers import bare, bpftrace, launchers, libbpf, lttng, perf

ROW = Row("hit", "A marker hit", {"ns": "ns a hit"}, [
    launched("idle", "no tracer", untraced("marker"), 300_000_000, fired=0),
    launched("floor", "the floor: a C function writes to a ring", bare.floor, 15_000_000),
    attached("jump", "`jump`, lossless", ours.api("jump", lossless=True), 15_000_000),
    launched("floor_ordered", "the floor, with an ordered clock", bare.ordered_floor, 15_000_000),
    attached("jump_ordered", "`jump`, with other threads", ours.api("jump", lossless=True),
             15_000_000, loop="ordered"),
    launched("lttng", "LTTng-UST tracepoint", lttng.tracepoint, 2_000_000, lttng.NEEDS),
    attached("bpftrace", "bpftrace `count()`", bpftrace.COUNT, 400_000),
    attached("libbpf", "libbpf, ring buffer", libbpf.RING_BUFFER, 400_000),
    attached("tracefs", "`tracefs`", ours.api("tracefs"), 250_000),
    attached("record", "`perf record`", perf.RECORD, 250_000),
    attached("perf", "`perf`", ours.api("perf"), 250_000),
    attached("ptrace", "`ptrace`, on one core", ours.api("ptrace", lossless=True), 30_000,
             pin=True),
    launched("gdb", "gdb, on one core", launchers.gdb, 4_000, [needs.program("gdb")], pin=True),
], [
    better(30, "cheaper", "`jump` hit against bpftrace `count()`", "jump", "bpftrace", "ns", "ns"),
    better(3, "cheaper", "`jump` hit against LTTng-UST", "jump", "lttng", "ns", "ns"),
    within(1.3, "`jump` hit against the floor", "jump", "floor", "ns", "ns"),
    within(1.3, "`jump` hit with other threads against the floor with an ordered clock",
           "jump_ordered", "floor_ordered", "ns", "ns"),
    within(1, "`tracefs` hit against `perf record`", "tracefs", "record", "ns", "ns"),
])
