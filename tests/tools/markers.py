"""What the tests of sdt/ share: its targets, and what they are known to fire."""

import functools
import re
import subprocess
from pathlib import Path

import harness

INCLUDE = f"-I{harness.BUILD / 'include'}"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror"]
KINDS = ["markers/kinds.c", "markers/elsewhere.c"]
KINDS_MAIN = "markers/kinds_main.c"

# What kinds.c fires while all of it is traced. "text" is left out: its values are addresses.
KINDS_HITS = [
    *((f"count{n}", tuple(range(1, n + 1))) for n in (0, 1, 2, 3, 7, 12)),
    ("integers", (-1, 2**8 - 1, -1, 2**16 - 1, -1, 2**32 - 1, -1, 2**64 - 1)),
    ("constants", (-1, 255, -5, 4000000000, 1 - 2**63, 0)),
    ("floats", (0.25, -1.5, 0.125, 2.5, 0.5)),
    ("others", (-7, 1000000, -3, 1, 11, 1)),
    ("order", (1, 2)), ("lazy", (3,)), ("begin", (1,)), ("header", (1,)),
    ("left", ()), ("right", ()), ("foreign", ()), ("end", (2,)), ("header", (2,)),
]

# The "types" command of runtime.c.
INTEGERS = (-1, 2**8 - 2, -3, 2**16 - 4, -5, 2**32 - 6, -7, 2**64 - 8, -9)


def kinds(*flags, cc="gcc", sources=(*KINDS, KINDS_MAIN), name=None):
    return harness.build(*sources, cc=cc, flags=[INCLUDE, *STRICT, *flags], name=name)


def provider_sources():
    return sorted((harness.SOURCE / "sdt").glob("*.c"))


@functools.cache
def library():
    """libsdtprovider.so.1 as it was built, or a plain one if that is sanitized."""
    built = harness.tool("libsdtprovider.so.1")
    if "libasan" not in readelf("-d", built):
        return built
    return harness.build(*provider_sources(), name=built.name, flags=[
        f"-I{harness.SOURCE}", "-shared", "-fPIC", "-fvisibility=hidden",
        f"-Wl,-soname,{built.name}"])


def with_library():
    """Flags that link it. An old-style run path goes before the harness's LD_LIBRARY_PATH."""
    return [INCLUDE, library(), f"-Wl,--disable-new-dtags,-rpath,{library().parent}"]


def runtime():
    return harness.build("markers/runtime.c", flags=["-pthread", *with_library()])


def ask(process, command):
    process.send(command)
    return int(process.out.line())


def start_runtime(case, *commands, program=None, **options):
    process = case.start([program or runtime()], **options)
    for command in ("enabled", *commands):
        case.assertEqual(ask(process, command), 0, process.stderr)
    return process


def image_of(process):
    """A path to the file of the runtime's provider."""
    path, = (path for path in Path(f"/proc/{process.pid}/fd").iterdir()
             if "sdt-vm" in str(path.readlink()))
    return path


def readelf(*arguments):
    """Its output. It must have no complaint."""
    done = subprocess.run([harness.need("readelf"), "-W", *arguments], capture_output=True,
                          text=True, timeout=harness.DEADLINE, env={"LC_ALL": "C"})
    if done.returncode or done.stderr:
        raise AssertionError(f"readelf {arguments}: {done.stderr}")
    return done.stdout


def notes(path):
    """(name, address, semaphore, arguments) of each marker, by readelf."""
    found = re.findall(r"Name: (\w+)\s+Location: (\w+), Base: \w+, Semaphore: (\w+)\s+"
                       r"Arguments: (.*)", readelf("-n", path))
    return [(name, int(site, 16), int(semaphore, 16), arguments)
            for name, site, semaphore, arguments in found]
