#!/usr/bin/env python3
"""Makes a fuzz target's seeds from the project's own data. Usage: seeds.py TARGET FOLDER"""

import collections
import platform
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


def library(source, *compiler):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "sample.so")
        subprocess.run([*compiler, "-O2", "-fPIC", "-shared", "-nostdlib", f"-I{ROOT}",
                        "-Wl,-z,norelro,-z,max-page-size=4096,--build-id", "-o", output, source],
                       check=True, timeout=300)
        return output.read_bytes()


def notes():
    """sample.c as small as each linker makes it, and for both architectures."""
    compilers = [["gcc", "-Wl,-z,noseparate-code"], ["gcc", "-Wl,-z,noseparate-code", "-s"]]
    if shutil.which("clang") and shutil.which("ld.lld"):
        compilers += [["clang", "-fuse-ld=lld", f"--target={machine}-linux-gnu"]
                      for machine in ("x86_64", "aarch64")]
    return (library(HERE / "sample.c", *compiler) for compiler in compilers)


def operands():
    """The operands of Debian's packages, six to a note."""
    texts = collections.defaultdict(list)
    for line in (ROOT / "tests/data/operands.tsv").read_text().splitlines()[1:]:
        architecture, operand, _ = line.split("\t")
        texts[architecture].append(operand)
    names = {"armhf": "arm", "ppc64el": "ppc64"}
    for architecture, found in texts.items():
        for first in range(0, len(found), 6):
            note = " ".join(found[first:first + 6])
            yield f"{names.get(architecture, architecture)}\n{note}".encode()


def probes():
    """The probe files and the manual's examples, as they are and aimed at the sample."""
    texts = {line for path in (ROOT / "tools/sdt-trace/probes").iterdir()
             for line in path.read_text().splitlines() if line[:1].isalpha()}
    for page in (ROOT / "docs").glob("*.md"):
        texts.update(re.findall(r"'([\w*]+:[^'\n]+)'", page.read_text()))
    tails = {match[0] for text in texts if (match := re.search(r"(\(| if ).*", text))}
    texts.update(name + tail for name in ("shop:sale-done", "uprobe:sell") for tail in tails)
    texts.update(["*:*", "uretprobe:s*(hex(retval)) if retval < 0", "uprobe:stock+*(%sp)",
                  "line:sample.c:*", "line:sample.c:27(due, motto, total, str(buyer, 3))"])
    texts.update([
        "uprobe:sell(order[0], order->shelves[order->id & 1], &order->next->note, order.note)",
        "uprobe:sell(w=order->weight) if order->state == PAID && -w / 3 % 5 << 2 >= ~total ^ 4K",
        'uprobe:sell(discount > 1.5 ? buyer : "none", (*order).price * 2) if buyer !~ "a?*"',
        "uprobe:sell(order->supplier->id, order->idd, order->shelves[2][0], buf(motto), tid)",
        "uretprobe:sell(entry(order)->id, entry(order[0]), buf(entry(arg1), retval), retval1)",
        'uretprobe:stock(sym(%pc), $goid) if $duration > 1.5ms || !entry(name) == "a\\x62"',
        "shop:count($pid, $tid, $uid, $cpu, $errno, motto[arg1], total | arg0) if $comm == motto"])
    return (text.encode() for text in sorted(texts))


def code_of(image):
    """The executable sections of an ELF file."""
    table, count = struct.unpack_from("<Q12xH", image, 40)
    sections = [struct.unpack_from("<8xQ8xQQ", image, table + 64 * index) for index in range(count)]
    return b"".join(image[start:start + size] for flags, start, size in sections if flags & 4)


def relocation():
    """Stretches of the sample's code, and of the rare encodings that the unit tests decode."""
    sources = [HERE / "sample.c"]
    if platform.machine() == "x86_64":
        sources.append(ROOT / "tests/data/encodings.s")
    code = b"".join(code_of(library(source, "gcc")) for source in sources)
    for at in range(0, len(code), 4):
        most = at % 3 if platform.machine() == "x86_64" else 0
        yield struct.pack("<iBi", (-1) ** (at // 4) << 16, most, at // 8 % 3) + code[at:at + 24]


def go_table():
    """A small table in each format."""
    return (library(HERE / "go_table.S", "gcc", "-s", "-Wl,-z,noseparate-code", f"-DGO={version}")
            for version in (16, 18, 20))


def split_dwarf():
    """A unit with its types in units of their own, alone and packaged."""
    for compiler, version, packager in ("gcc", 4, "dwp"), ("clang", 5, "llvm-dwp"):
        if not shutil.which(compiler) or not shutil.which(packager):
            continue
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "a.cc").write_text("struct A { int n; }; struct B { A a; } b;\n")
            for argv in ([compiler, f"-gdwarf-{version}", "-gsplit-dwarf", "-fdebug-types-section",
                          "-c", "a.cc"], [packager, "-o", "a.dwp", "a.dwo"]):
                subprocess.run(argv, cwd=folder, check=True, timeout=300)
            yield from (Path(folder, name).read_bytes() for name in ("a.dwo", "a.dwp"))


def names():
    """Real names of each scheme."""
    yield b"_ZNSt6vectorIiSaIiEE12emplace_backIJiEEERiDpOT_"
    yield b"_ZZN12_GLOBAL__N_14shop3runB5cxx11EvENKUlT_E_clIiEEDaS0_"
    yield b"_ZN4core3fmt3num3imp52_$LT$impl$u20$core..fmt..Display$u20$for$u20$u32$GT$3fmt17h0123456789abcdefE"
    yield b"_RNvXs_CsgdFGx2k9Lm1_5greetINtB4_5GuestmENtNtCs1a_4core3fmt7Display3fmt"
    yield b"_RINvCs1a_5greetu7caf_dmaFG_RL0_hEuDG_NtB2_1TEL_Kj3_EB2_"


def rings():
    """Scripts of the actions in fuzz_rings.c."""
    fire, end_thread, read, forge, data, control, header = range(7)
    burst = bytes([fire, 0, 100, read, 0, 30, fire, 1, 9, fire, 0, 50])
    yield burst + bytes([read, 0, 255]) + burst
    yield burst + bytes([fire, 2, 5, fire, 3, 5, end_thread, 1, read, 0, 255, fire, 3, 5])
    for site in range(16, 32):
        yield burst + bytes([read, 0, 255]) + b"".join(
            bytes([forge, 2, site, words, *bytes(words + 1)]) for words in (*range(9), 18, 34))
    for action, word in (data, 1), (control, 0), (control, 4), (header, 8), (header, 22):
        yield burst + struct.pack("<BBHI", action, 1, word, 0x1234) + burst


def write(target, folder):
    """Returns the paths."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, seed in enumerate(globals()[target]()):
        paths.append(folder / f"seed-{number}")
        paths[-1].write_bytes(seed)
    return paths


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
