"""Functions and instructions as binutils sees them."""

import collections
import functools
import re

import procfs
from elf import binutils

Instruction = collections.namedtuple("Instruction", "address function offset text")

POOL = r"\.word|udf\t#0$"  # a literal of aarch64, or the zeroes that align one


def libc():
    """The C library that these tests run with, and so their targets too."""
    return next(m.path for m in procfs.mappings("self") if m.path.endswith("/libc.so.6"))


@functools.cache
def symbols(path):
    """The address and size of each symbol of code, by name."""
    found = re.findall(r"^(\w+) (?:(\w+) )?[tTW] (\S+)$", binutils("nm", "-S", path), re.MULTILINE)
    return {name: (int(address, 16), int(size or "0", 16)) for address, size, name in found}


@functools.cache
def instructions(path):
    """Those inside a function whose symbol has a size, by address. Literal pools are left out."""
    listing = binutils("objdump", "-d", "--no-show-raw-insn", path)
    texts = {int(address, 16): text
             for address, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.MULTILINE)
             if not re.match(POOL, text)}
    return {address: Instruction(address, name, address - start, texts[address])
            for name, (start, size) in symbols(path).items()
            for address in range(start, start + size) if address in texts}


def function(path, name):
    return [one for one in instructions(path).values() if one.function == name]


def exclusive(path):
    """The addresses after each load-exclusive of aarch64, up to and including its store."""
    inside, is_open = set(), False
    for address, one in sorted(instructions(path).items()):
        if is_open:
            inside.add(address)
        if re.match(r"(lda?|stl?)x[rp]", one.text):
            is_open = one.text.startswith("ld")
    return inside
