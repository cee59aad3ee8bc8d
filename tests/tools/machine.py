"""What differs between the architectures that the tests run on."""

import functools
import re
import unittest
from pathlib import Path

import harness


def pick(**by_machine):
    """The argument that is named after this machine."""
    return by_machine[harness.MACHINE]


def own(name):
    """A target of which each architecture has its own."""
    return f"{harness.MACHINE}/{name}"


PC, SP, FLAGS = pick(x86_64=("%rip", "%rsp", "%rflags"), aarch64=("%pc", "%sp", "%nzcv"))

# Has the compiler put landing instructions in, and on aarch64 sign return addresses.
PROTECTED = pick(x86_64="-fcf-protection=full", aarch64="-mbranch-protection=standard")

# Builds an aarch64 program in which an indirect branch that misses a landing pad is a fault.
BTI_GUARDED = ("-mbranch-protection=standard", "-Wl,-z,force-bti", "-nostartfiles",
               harness.TARGETS / "aarch64/start.S")


def vector(number):
    """The low 64 bits of a vector register."""
    return pick(x86_64=f"%xmm{number}", aarch64=f"%v{number}")


@functools.cache
def features():
    line = re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return set(line[1].split())


def need(*wanted):
    """Skips the test unless the processor has these features, as /proc/cpuinfo names them."""
    if missing := set(wanted) - features():
        raise unittest.SkipTest(f"the processor lacks {' and '.join(sorted(missing))}")


def build_32_bit(name):
    """A program without libc, for the machine's 32-bit mode."""
    cc, *flags = pick(x86_64=["gcc", "-m32"],
                      aarch64=["clang", "--target=armv7-linux-gnueabihf", "-fuse-ld=lld"])
    return harness.build(own(name), cc=cc, flags=[*flags, "-nostdlib", "-static"])
