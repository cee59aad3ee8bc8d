"""The hardware and the versions that a set of results came from."""

import datetime
import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

import harness

PACKAGES = ("gcc", "binutils", "bpftrace", "libbpf-dev", "linux-perf", "uftrace", "lttng-tools",
            "liblttng-ust-dev", "ltrace", "gdb", "python3.11", "ruby3.1", "postgresql-15",
            "openjdk-17-jdk-headless")


def _output(*argv: Any) -> str:
    """Empty where the program is missing."""
    try:
        return subprocess.run(argv, capture_output=True, text=True, timeout=harness.DEADLINE,
                              env=os.environ | {"LC_ALL": "C"}).stdout.strip()
    except FileNotFoundError:
        return ""


def _value(name: str, text: str) -> str:
    match = re.search(rf"^ *{name}: +(.*)", text, re.MULTILINE)
    return match[1] if match else ""


def _system() -> str:
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return platform.system()


def describe() -> dict[str, Any]:
    processor = _output("lscpu")
    memory = _value("MemTotal", Path("/proc/meminfo").read_text())
    installed = _output("dpkg-query", "--show", "--showformat=${Package} ${Version}\n", *PACKAGES)
    return {
        "date": datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        "commit": _output("git", "-C", harness.SOURCE, "describe", "--always", "--dirty"),
        "processor": _value("Model name", processor) or platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "hypervisor": _value("Hypervisor vendor", processor),
        "memory_gib": round(int(memory.split()[0]) / 2**20),
        "kernel": platform.release(),
        "system": _system(),
        "load": round(os.getloadavg()[0], 2),
        "versions": dict(re.findall(r"^(\S+) (\S+)$", installed, re.MULTILINE)),
    }
