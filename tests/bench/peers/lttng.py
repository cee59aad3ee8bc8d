"""An LTTng-UST tracepoint, under a session daemon of its own.

All runs unprivileged, because root's daemon is the machine's, whatever LTTNG_HOME says.
"""

import re
from typing import Any

import harness
import needs
from core import check_count
from peers import HERE
from processes import Process, call
from tracing import output_folder

NEEDS = [needs.header("lttng/tracepoint.h"), needs.program("lttng-sessiond"),
         needs.program("babeltrace2")]

# 32 MiB for each processor, no context fields, and a full buffer makes the target wait.
CHANNEL = ["--subbuf-size=4M", "--num-subbuf=8", "--blocking-timeout=inf"]


def tracepoint(rounds: int) -> dict[str, int]:
    target = harness.build(HERE / "lttng_target.c", flags=[
        "-pthread", f"-I{harness.SOURCE / 'tests'}", "-llttng-ust", "-llttng-ust-common", "-ldl"])
    with output_folder() as home:
        options: dict[str, Any] = dict(unprivileged=True, env={
            "HOME": home, "LTTNG_HOME": home, "LTTNG_UST_ALLOW_BLOCKING": 1,
            "LTTNG_UST_REGISTER_TIMEOUT": int(harness.DEADLINE * 1000)})

        def lttng(*words: Any) -> None:
            call(["lttng", "--no-sessiond", *words], **options)

        with Process(["lttng-sessiond", "--no-kernel"], **options) as daemon:
            harness.wait_until((home / ".lttng" / "lttng-sessiond.pid").exists, "lttng-sessiond")
            lttng("create", "bench", f"--output={home / 'trace'}")
            lttng("enable-channel", "--userspace", *CHANNEL, "hits")
            lttng("enable-event", "--userspace", "--channel=hits", "test:bench")
            lttng("start")
            timing = call([target, rounds], **options).figures("fired")
            lttng("destroy")
            daemon.interrupt()
        counts = call(["babeltrace2", home / "trace", "--component=sink.utils.counter",
                       "--params=step=+0"]).out.text
    check_count("events in the trace", int(re.search(r"(\d+) Event message", counts)[1]), rounds)
    return timing
