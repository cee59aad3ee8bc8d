"""An LTTng-UST tracepoint, under a session daemon of its own.

All runs unprivileged, because root's daemon is the machine's, whatever LTTNG_HOME says. A program
also registers with that daemon if it finds it, so the places where it would look are hidden.
"""

import re
from typing import Any

import harness
import needs
from core import check_count
from peers import HERE
from processes import Argv, Process, call, succeeds
from tracing import output_folder

NEEDS = [needs.header("lttng/tracepoint.h"), needs.program("lttng-sessiond"),
         needs.program("babeltrace2"), needs.root]

# 32 MiB for each processor, no context fields, and a full buffer makes the target wait.
CHANNEL = ["--subbuf-size=4M", "--num-subbuf=8", "--blocking-timeout=inf"]


def _isolated(*argv: Any) -> Argv:
    script = 'mount -t tmpfs none /run; mount -t tmpfs none /dev/shm; exec "$@"'
    return ["unshare", "--mount", "--net", "sh", "-ec", script, "-", "setpriv", "--clear-groups",
            f"--reuid={harness.USER.pw_uid}", f"--regid={harness.USER.pw_gid}", *argv]


def tracepoint(rounds: int) -> dict[str, int]:
    target = harness.build(HERE / "lttng_target.c", flags=[
        "-pthread", f"-I{harness.SOURCE / 'tests'}", "-llttng-ust", "-llttng-ust-common", "-ldl"])
    with output_folder() as home:
        env = {"HOME": home, "LTTNG_HOME": home, "LTTNG_UST_ALLOW_BLOCKING": 1,
               "LTTNG_UST_REGISTER_TIMEOUT": int(harness.DEADLINE * 1000)}
        client = _isolated("lttng", "--no-sessiond")

        def lttng(*words: Any) -> None:
            call([*client, *words], env=env)

        with Process(_isolated("lttng-sessiond", "--no-kernel"), env=env) as daemon:
            harness.wait_until(lambda: daemon.has_ended() or succeeds([*client, "list"], env=env),
                               "lttng-sessiond to answer")
            lttng("create", "bench", f"--output={home / 'trace'}")
            lttng("enable-channel", "--userspace", *CHANNEL, "hits")
            lttng("enable-event", "--userspace", "--channel=hits", "test:bench")
            lttng("start")
            timing = call(_isolated(target, rounds), env=env).figures("fired")
            lttng("destroy")
            daemon.interrupt()
        counts = call(["babeltrace2", home / "trace", "--component=sink.utils.counter",
                       "--params=step=+0"]).out.text
    check_count("events in the trace", int(re.search(r"(\d+) Event message", counts)[1]), rounds)
    return timing
