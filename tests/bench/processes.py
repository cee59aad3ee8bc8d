"""Running commands: every wait has a deadline, an end is seen at once, and none is left behind."""

import contextlib
import os
import re
import select
import signal
import subprocess
import time
from pathlib import Path
from typing import Any, Iterator, Optional, Sequence

import harness

# How long a process has to clean up after itself before it is killed.
GRACE_SECONDS = 20

Argv = Sequence[Any]


class Failure(Exception):
    """A run went wrong, so it has no figures."""


class Process:
    """A command in a session of its own, which ends with the `with` block at the latest."""

    def __init__(self, argv: Argv, env: Optional[dict[str, Any]] = None, unprivileged: bool = False,
                 stdout: Any = subprocess.PIPE) -> None:
        self.argv = list(map(str, argv))
        user = harness.USER if unprivileged else None
        identity = dict(user=user.pw_uid, group=user.pw_gid, extra_groups=[]) if user else {}
        # No tool may spend its time asking a server for debug files.
        settings = {"LC_ALL": "C.UTF-8", "DEBUGINFOD_URLS": ""} | (env or {})
        environment = os.environ | {name: str(value) for name, value in settings.items()}
        self.started = time.monotonic()
        self._popen = subprocess.Popen(self.argv, env=environment, cwd="/", bufsize=0,
                                       stdin=subprocess.PIPE, stdout=stdout, stderr=subprocess.PIPE,
                                       start_new_session=True, **identity)
        self.pid = self._popen.pid
        self._pidfd = os.pidfd_open(self.pid)
        self.out = harness.Stream(self._popen.stdout)
        self.err = harness.Stream(self._popen.stderr)

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: Any) -> None:
        self._popen.stdin.close()
        if self._popen.returncode is None:
            self._popen.send_signal(signal.SIGINT)
            if not self._ends_within(GRACE_SECONDS):
                os.killpg(self.pid, signal.SIGKILL)
            self._popen.wait(harness.DEADLINE)
        os.close(self._pidfd)

    def _ends_within(self, seconds: float) -> bool:
        return bool(select.select([self._pidfd], [], [], seconds)[0])

    def has_ended(self) -> bool:
        return self._ends_within(0)

    def _failure(self, what: str) -> Failure:
        return Failure(f"{Path(self.argv[0]).name} {what}\n"
                       f"{self.out.text[-1000:]}{self.err.text[-2000:]}")

    def send(self, line: Any) -> None:
        self._popen.stdin.write(f"{line}\n".encode())

    def expect(self, pattern: str, stream: Optional[harness.Stream] = None) -> re.Match:
        """Waits for a match in its standard output, or in `stream`."""
        try:
            return (stream or self.out).expect(pattern)
        except AssertionError:
            self._ends_within(1)
            raise self._failure(f"never printed {pattern!r}") from None

    def figures(self, first: str) -> dict[str, int]:
        """Waits for a line of NAME=NUMBER that starts with the name `first`."""
        line = self.expect(rf"^{first}=.*\n")[0]
        return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", line)}

    def wait(self, statuses: Sequence[int] = (0,)) -> float:
        """Waits for its end and that of its output. Returns when it ended."""
        if not self._ends_within(harness.DEADLINE):
            raise self._failure("did not end")
        ended = time.monotonic()
        status = self._popen.wait()
        self.out.finish()
        self.err.finish()
        if status not in statuses:
            raise self._failure(f"ended with status {status}")
        return ended

    def interrupt(self, statuses: Sequence[int] = (0,)) -> float:
        self._popen.send_signal(signal.SIGINT)
        return self.wait(statuses)


def call(argv: Argv, **options: Any) -> Process:
    """Runs a command to its end."""
    with Process(argv, **options) as process:
        process.wait()
    return process


def succeeds(argv: Argv, **options: Any) -> bool:
    try:
        return bool(call(argv, **options))
    except Failure:
        return False


@contextlib.contextmanager
def pinned() -> Iterator[None]:
    """All that starts in the block shares one processor."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _reap_orphans() -> bool:
    """Whether none is left. The harness has made this process their reaper."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return True
    return False


@contextlib.contextmanager
def leaving_nothing() -> Iterator[None]:
    """No process of one run may disturb the next."""
    try:
        yield
    finally:
        end = time.monotonic() + GRACE_SECONDS

        def all_are_gone() -> bool:
            if time.monotonic() > end:
                for pid in harness.children(os.getpid()):
                    os.kill(pid, signal.SIGKILL)
            return _reap_orphans()

        harness.wait_until(all_are_gone, "the processes of a run to end")
