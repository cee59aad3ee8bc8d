"""A process as the kernel shows it: truths that owe nothing to the library."""

import collections
import os
from pathlib import Path

import harness

Mapping = collections.namedtuple("Mapping", "start end permissions offset path")


def status(pid):
    lines = Path(f"/proc/{pid}/status").read_text(errors="replace").split("\n")
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def state(pid):
    return status(pid)["State"][0]


def tracer(pid):
    return int(status(pid)["TracerPid"])


def threads(pid):
    return sorted(map(int, os.listdir(f"/proc/{pid}/task")))


def descriptors(pid):
    return sorted(map(int, os.listdir(f"/proc/{pid}/fd")))


def environment(pid):
    return Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")


def is_gone(pid):
    try:
        return state(pid) in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return True


def wait_for_state(pid, states):
    harness.wait_until(lambda: state(pid) in states, f"{pid} to be in state {states}")


def wait_for_sleep(pid):
    """Waits until a thread has dealt with its signals and sleeps in a system call."""

    def quiet():
        now = status(pid)
        return now["State"][0] == "S" and not int(now["SigPnd"], 16) | int(now["ShdPnd"], 16)

    # The kernel reads the state before the signals, so one look could straddle a wake-up.
    harness.wait_until(lambda: quiet() and quiet(), f"{pid} to sleep")


def blocked_in(pid):
    """A thread's system call (-1 for none) and how often it has blocked, or None while it runs."""
    call = Path(f"/proc/{pid}/syscall").read_text().split()[0]
    return None if call == "running" else (int(call), int(status(pid)["voluntary_ctxt_switches"]))


def mappings(pid):
    found = []
    for line in os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes()).split("\n")[:-1]:
        span, permissions, offset, _, _, *path = line.split(maxsplit=5)
        start, end = (int(part, 16) for part in span.split("-"))
        found.append(Mapping(start, end, permissions, int(offset, 16), "".join(path)))
    return found


def read(pid, address, size):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def patches(pid):
    """Where the code of mapped files differs from the files, as "PATH+OFFSET" for each page."""
    found = []
    for mapping in mappings(pid):
        if "x" not in mapping.permissions or not os.path.isfile(mapping.path):
            continue
        with open(mapping.path, "rb") as file:
            wanted = os.pread(file.fileno(), mapping.end - mapping.start, mapping.offset)
        got = read(pid, mapping.start, len(wanted))
        found += [f"{mapping.path}+{mapping.offset + at:#x}" for at in range(0, len(wanted), 4096)
                  if got[at:at + 4096] != wanted[at:at + 4096]]
    return found


def leftovers(pid):
    """All that shows of tracing in a process, apart from its semaphores and the inert arena."""
    found = patches(pid)
    found += [m.path for m in mappings(pid)
              if "sdtrace-rings" in m.path or "sdtrace-beacon" in m.path]
    for tid in threads(pid):
        try:
            if tracer(tid):
                found.append(f"thread {tid} is traced")
        except (FileNotFoundError, ProcessLookupError):
            pass
    return found
