"""The released version of libsdtrace, built from the repository's history into the tests' cache."""

import functools
import shutil
from pathlib import Path
from typing import Optional

import harness
import needs
from processes import call, succeeds

COMMIT = "324d6bf"
VERSION = "1.0.0"


def _history() -> Optional[str]:
    found = succeeds(["git", "-C", harness.SOURCE, "cat-file", "-e", COMMIT])
    return None if found else f"the repository lacks commit {COMMIT}"


NEEDS = [needs.program("git"), _history]


@functools.cache
def sdt_trace() -> Path:
    folder = harness.CACHE / f"released-{COMMIT}"
    source, build, done = folder / "source", folder / "build", folder / "done"
    if not done.exists():
        shutil.rmtree(folder, ignore_errors=True)
        source.mkdir(parents=True)
        call(["git", "-C", harness.SOURCE, "archive", "--output", folder / "source.tar", COMMIT])
        call(["tar", "--extract", "--file", folder / "source.tar", "--directory", source])
        call(["cmake", "-S", source, "-B", build, "-G", "Ninja", "-DBUILD_TESTING=OFF",
              "-DCMAKE_BUILD_TYPE=RelWithDebInfo"])
        call(["cmake", "--build", build, "--target", "sdt-trace", "sdtrace-monitor"])
        done.touch()
    return build / "bin" / "sdt-trace"
