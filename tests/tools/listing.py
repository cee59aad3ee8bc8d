"""What the tests of sdt-list share: running it, and readelf's view of the same file."""

import re
import subprocess
from pathlib import Path

import harness
import machine

DATA = harness.SOURCE / "tests" / "data"

# The first argument of a function as a compiler names it, and a double in a vector register.
FIRST_INT, A_DOUBLE = machine.pick(x86_64=("-4@%edi", "8f@%xmm0"), aarch64=("-4@x0", "8f@v0"))

NOTE = re.compile(r"Provider: (.*)\n\s*Name: (.*)\n\s*Location: (\w+), Base: \w+, "
                  r"Semaphore: (\w+)\n\s*Arguments: ?(.*)")


def output(*argv, **options):
    """Runs a build tool."""
    argv = [harness.need(argv[0]), *argv[1:]]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=harness.DEADLINE, **options)
    if done.returncode:
        raise AssertionError(f"{argv} failed:\n{done.stderr}")
    return done.stdout


def readelf_notes(path):
    """(provider, name, address, semaphore, arguments) for each note, in order."""
    text = output("readelf", "--debug-dump=no-follow-links", "-n", path, env={"LC_ALL": "C"})
    return [(provider, name, int(address, 16), int(semaphore, 16), arguments)
            for provider, name, address, semaphore, arguments in NOTE.findall(text)]


def readelf_sections(path):
    """{name: (type, address, offset, size)}"""
    rows = re.findall(r"\] ([._]\S+) +(\S+) +(\w+) (\w+) (\w+) ", output("readelf", "-SW", path))
    return {name: (kind, *(int(n, 16) for n in numbers)) for name, kind, *numbers in rows}


def offset_by_sections(sections, address):
    """The file offset of an address, found without the program headers; 0 if it has none."""
    for kind, start, offset, size in sections.values():
        if kind != "NOBITS" and 0 < start <= address < start + size:
            return address - start + offset
    return 0


def program(*flags, cc="gcc"):
    return harness.build(DATA / "listed.c", flags=flags, cc=cc)


def library(provider="plugin", *flags):
    return harness.build(DATA / "listed.c", name=f"lib{provider}.so",
                         flags=["-shared", "-fPIC", f"-DPROVIDER={provider}", *flags])


def global_int(symbol):
    """The operand that reads one."""
    return machine.pick(x86_64=f"4@{symbol}(%rip)", aarch64=f"4@[x0,:lo12:{symbol}]")


def note(name, arguments="", site="990b", semaphore="0", word=".quad", base="0", flags=""):
    """Assembly for one note, about the label 990 before it unless told otherwise."""
    return f"""
        .pushsection .note.stapsdt, "{flags}", %note
        .balign 4
        .4byte 8, 992f - 991f, 3
        .asciz "stapsdt"
    991: {word} {site}, {base}, {semaphore}
        .asciz "test"
        .asciz "{name}"
        .asciz "{arguments}"
    992: .balign 4
        .popsection
    """


class Case(harness.Case):
    def list(self, *arguments, **options):
        return self.call([harness.tool("sdt-list"), *arguments], **options)

    def sites(self, *arguments, **options):
        return harness.json_lines(self.list("--json", *arguments, **options).stdout)

    def by_name(self, *arguments, **options):
        return {site["name"]: site for site in self.sites(*arguments, **options)}

    def put(self, source, name):
        """A copy of a file in this test's folder."""
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(Path(source).read_bytes())
        path.chmod(0o755)
        return harness.give(path)

    def assert_agrees_with_readelf(self, path):
        sites = self.sites(path)
        self.assertEqual([(s["provider"], s["name"], s["address"], s["semaphore"],
                           " ".join(a["text"] for a in s["args"])) for s in sites],
                         readelf_notes(path))
        sections = readelf_sections(path)
        for site in sites:
            self.assertNotIn("dead", site)
            self.assertEqual(site["offset"], offset_by_sections(sections, site["address"]))
            self.assertEqual(site["semaphore_offset"],
                             offset_by_sections(sections, site["semaphore"]))
            self.assertTrue(all(argument["readable"] for argument in site["args"]), site)
        return sites
