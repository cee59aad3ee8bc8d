"""Private copies of Debian's programs: a peer may probe a file in every process that maps it."""

import functools
import shutil
from pathlib import Path
from typing import Optional

import harness

PYTHON = "/usr/bin/python3.11"
LIBJVM = "lib/server/libjvm.so"


@functools.cache
def python() -> Path:
    return harness.readable(PYTHON)


def postgresql_folder() -> Optional[Path]:
    return max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


def need_postgresql() -> Optional[str]:
    folder = postgresql_folder()
    return None if folder and (folder / "postgres").exists() else "PostgreSQL is not installed"


@functools.cache
def postgres() -> Path:
    return harness.readable(postgresql_folder() / "postgres")


@functools.cache
def jdk() -> Path:
    """Links to the installed one, but for the files that find the others from their own path."""
    installed = harness.need("java").resolve().parents[1]
    home = harness.scratch() / "jdk"
    shutil.copytree(installed, home, symlinks=True,
                    copy_function=lambda source, link: Path(link).symlink_to(source))
    for name in ("bin/java", "lib/libjli.so", LIBJVM):
        (home / name).unlink()
        shutil.copy(installed / name, home / name)
    return home
