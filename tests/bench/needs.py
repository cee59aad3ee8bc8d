"""What a method can need. Each gives the reason why it is lacking, or None."""

import os
import shutil
from pathlib import Path
from typing import Optional

import behaviour
import harness
from core import Need


def root() -> Optional[str]:
    return None if harness.IS_ROOT else "needs root"


def two_processors() -> Optional[str]:
    return None if len(os.sched_getaffinity(0)) > 1 else "needs two processors"


def scheduler_statistics() -> Optional[str]:
    return None if Path("/proc/self/schedstat").exists() else "the kernel lacks CONFIG_SCHED_INFO"


def program(name: str) -> Need:
    return lambda: None if shutil.which(name) else f"{name} is not installed"


def header(name: str) -> Need:
    def obstacle() -> Optional[str]:
        include = Path("/usr/include")
        found = (include / name).exists() or any(include.glob(f"*-linux-*/{name}"))
        return None if found else f"<{name}> is not installed"

    return obstacle


def backend(name: str) -> Need:
    return lambda: behaviour.obstacle(name) if name in behaviour.KERNEL else None
