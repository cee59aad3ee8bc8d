"""Builds and drives targets/puppet, the target that does what it is told."""

import functools
import re
import shutil
import subprocess

import behaviour
import harness
import procfs

SOURCES = sorted((harness.TARGETS / "puppet").glob("*.c"))

# Fires only while its semaphore is up. Its one argument is the number of the hit.
GUARDED = "test:guarded"

# musl has no unwind entries, so without symbols nothing gives the bounds of its inner functions.
MUSL_BUILDS = {"shared": [], "static": ["-static"], "stripped": ["-static", "-s"]}


@functools.cache
def sdt_headers():
    """A folder with <sys/sdt.h> alone, for a compiler that must not see glibc's headers."""
    rule = subprocess.run(["gcc", "-M", "-include", "sys/sdt.h", "-xc", "/dev/null"], check=True,
                          capture_output=True, text=True, timeout=harness.DEADLINE).stdout
    folder = harness.scratch()
    (folder / "sys").mkdir()
    for header in re.findall(r"\S+/sdt[\w-]*\.h", rule):
        shutil.copy(header, folder / "sys")
    return folder


def with_musl(source, *flags):
    """musl has no headers of the kernel's, so it finds those among glibc's."""
    system = f"{harness.MACHINE}-linux-gnu"
    folders = [sdt_headers(), f"/usr/{system}/include", f"/usr/include/{system}", "/usr/include"]
    return harness.build(source, flags=[*(f"-idirafter{folder}" for folder in folders), *flags],
                         cc="musl-gcc")


def _build(sources, flags, cc, name):
    headers = [f"-I{sdt_headers()}"] if cc == "musl-gcc" else []
    return harness.build(*sources, flags=[*headers, *flags], cc=cc, name=name)


def program(*flags, cc="gcc"):
    return _build(SOURCES, ["-pthread", *flags], cc, "puppet")


def plugin(*flags, cc="gcc"):
    return _build(["plugin.c"], ["-shared", "-fPIC", *flags], cc, "libplugin.so")


class Puppet:
    """`pid` and `tid` are those of whoever last said "ready", in its own pid namespace."""

    def __init__(self, process):
        self.process = process
        self.greet()

    def greet(self):
        self.pid, self.tid = map(int, self.expect(r"ready (\d+) (\d+)").groups())

    def expect(self, pattern):
        try:
            line = self.process.out.line()
        except AssertionError as error:
            raise AssertionError(f"{error}\nstandard error: {self.process.stderr}") from None
        match = re.fullmatch(pattern, line)
        if not match:
            raise AssertionError(f"wanted {pattern!r}, got {line!r}\n{self.process.stderr}")
        return match

    def tell(self, command):
        self.process.send(command)

    def ask(self, command, answer=r".*"):
        self.tell(command)
        return self.expect(answer)[0]

    def become(self, command):
        """Makes a thread or a child, or execs, and talks to the newcomer from now on."""
        self.tell(command)
        self.greet()
        return self.pid

    def fire(self, count):
        """Returns the numbers of the hits."""
        end = int(self.ask(f"fire {count}"))
        return list(range(end - count, end))

    def semaphore(self, change=0):
        return int(self.ask(f"semaphore {change}"))

    def hire(self, *kinds):
        """Starts background threads, which fire test:work."""
        for kind in kinds:
            self.ask(f"worker {kind}", "started")

    def load(self, path, how="dlopen"):
        self.ask(f"{how} {path}", "loaded")

    def call(self, count):
        """Calls into the library, and returns the library's semaphore."""
        return int(self.ask(f"call {count}"))


class PuppetBehaviour(behaviour.Behaviour):
    def puppet(self, *command, **options):
        """A puppet that is not traced yet."""
        return Puppet(self.start(command or [program()], **options))

    def launch_puppet(self, words, *command, **options):
        return Puppet(self.launch(words, command or [program()], **options))

    def guarded_after_exec(self):
        """A kernel backend arms a program that is yet to be run in time only by its path."""
        return f"usdt:{program()}:{GUARDED}" if self.in_kernel else GUARDED

    def assert_clean(self, puppet, pid=None):
        """Nothing of tracing is left, and the puppet still works."""
        self.assertEqual(procfs.leftovers(pid or puppet.pid), [])
        self.assertEqual(puppet.semaphore(), 0)
        puppet.fire(1)

    def assert_ends_well(self, puppet):
        puppet.process.close_input()
        self.assertEqual(puppet.process.wait(), 0, puppet.process.stderr)
