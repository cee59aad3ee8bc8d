"""Who may use what, as docs/architecture.md says. A module is a NAME.c with its NAME.h."""

import graphlib
import re
import subprocess
import unittest

from harness import BUILD, SOURCE, need

LAYERS = ["base", "ir", "shm", "runtime", "arch", "elf", "dwarf", "proc", "analysis", "lang",
          "resolve", "jit", "ipc", "monitor", "backend", "consume", "aggregate", "api"]
LIB, TOOLS = SOURCE / "lib", SOURCE / "tools"
MACHINES = {path.name for path in (LIB / "arch").iterdir() if path.is_dir()}

# Headers that only these folders may include.
PRIVATE = {
    "elf/internal.h": {"elf", "dwarf"},
    "elf/sections.h": {"elf", "dwarf"},
    "dwarf/internal.h": {"dwarf"},
    "dwarf/debug_info.h": {"dwarf"},
    "dwarf/die.h": {"dwarf"},
    "dwarf/subprogram.h": {"dwarf"},
    "lang/parsed.h": {"lang", "resolve"},
    "arch/decoder.h": {"arch"},
    "arch/dialect.h": {"arch"},
    "jit/builder.h": {"jit"},
}
OWNERS = {
    "capstone/": {"arch"},
    "elfutils/": {"elf", "dwarf"},
    "gelf.h": {"elf", "dwarf"},
    "libelf.h": {"elf", "dwarf"},
}


def own_includes(folder):
    """(file, the project's header or None, the name as written) for each #include under it."""
    for path in sorted(folder.rglob("*.[chS]")):
        for quoted, name in re.findall(r'^\s*#\s*include\s*(?:(")|<)(.*)[">]', path.read_text(),
                                       re.MULTILINE):
            starts = (path.parent, LIB, TOOLS) if quoted else (LIB, TOOLS)
            found = [(start / name).resolve() for start in starts]
            yield path, next((header for header in found if header.is_file()), None), name


def includes(folder):
    """(file, the library's header or None, the name as written) for each #include under it."""
    for path, found, name in own_includes(folder):
        yield path, found.relative_to(LIB) if found and LIB in found.parents else None, name


def layer_of(path):
    return path.relative_to(LIB).parts[0]


def module_of(path):
    return str(path.relative_to(SOURCE).with_suffix(""))


def calls(folder):
    """(source, source whose symbol it needs, that symbol) among the objects built from a folder."""
    sources = {}
    for built in (BUILD / folder.relative_to(SOURCE)).rglob("*.[cS].o"):
        name = re.sub(r"CMakeFiles/[^/]*\.dir/", "", str(built.relative_to(BUILD)))
        if (SOURCE / name.removesuffix(".o")).is_file():
            sources[str(built)] = SOURCE / name.removesuffix(".o")
    listing = subprocess.run([need("nm"), "-APg", *sources], capture_output=True, text=True,
                             check=True, timeout=120).stdout
    symbols = [(sources[file], name, kind)
               for file, name, kind in re.findall(r"^(.*): (\S+) (\w)", listing, re.MULTILINE)]
    homes = {name: source for source, name, kind in symbols if kind in "TDRB"}
    return [(source, homes[name], name) for source, name, kind in symbols
            if kind == "U" and name in homes]


def find_circle(uses):
    """Modules of which each uses the next, back to the first; or None."""
    graph = graphlib.TopologicalSorter()
    for user, used, _ in uses:
        if used and module_of(used) != module_of(user):
            graph.add(module_of(used), module_of(user))
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


class Layers(unittest.TestCase):
    def assert_none(self, offences):
        self.assertEqual([f"{path.relative_to(SOURCE)}: {name}" for path, name in offences], [])

    def test_every_folder_has_its_place(self):
        self.assertCountEqual([path.name for path in LIB.iterdir() if path.is_dir()], LAYERS)
        self.assertEqual({header.parts[0] for _, header, _ in includes(LIB) if header}, set(LAYERS))

    def test_a_folder_uses_only_earlier_ones(self):
        self.assert_none((path, name) for path, header, name in includes(LIB)
                         if header and LAYERS.index(header.parts[0]) > LAYERS.index(layer_of(path)))

    def test_a_folder_calls_only_earlier_ones(self):
        self.assert_none((user, name) for user, used, name in calls(LIB)
                         if LAYERS.index(layer_of(used)) > LAYERS.index(layer_of(user)))

    def test_no_modules_include_each_other_in_a_circle(self):
        self.assertIsNone(find_circle([*own_includes(LIB), *own_includes(TOOLS)]))

    def test_no_modules_call_each_other_in_a_circle(self):
        """A shared header could hide a circle from the includes, but not from the linker."""
        for folder in LIB, TOOLS / "sdt-list", TOOLS / "sdt-trace":
            uses = calls(folder)
            self.assertTrue(uses, folder)
            self.assertIsNone(find_circle(uses))

    def test_a_circle_would_be_found(self):
        a, b, c = (LIB / name for name in "abc")
        uses = [(a.with_suffix(".c"), b.with_suffix(".h"), ""),
                (b.with_suffix(".c"), c.with_suffix(".h"), "")]
        self.assertIsNone(find_circle(uses))
        self.assertEqual(set(find_circle([*uses, (c.with_suffix(".c"), a.with_suffix(".h"), "")])),
                         {"lib/a", "lib/b", "lib/c"})

    def test_private_headers_stay_in_their_folder(self):
        self.assertEqual([name for name in PRIVATE if not (LIB / name).is_file()], [])
        self.assert_none((path, name) for path, header, name in includes(LIB)
                         if str(header) in PRIVATE and layer_of(path) not in PRIVATE[str(header)])

    def test_an_architecture_keeps_its_headers(self):
        self.assert_none((path, name) for path, header, name in includes(LIB)
                         if header and header.parent.name in MACHINES
                         and path.parent.name != header.parent.name)

    def test_each_dependency_has_one_folder(self):
        self.assert_none((path, name) for path, _, name in includes(LIB)
                         for start, owners in OWNERS.items()
                         if name.startswith(start) and layer_of(path) not in owners)

    def test_only_the_monitor_uses_ptrace(self):
        self.assert_none((path, "ptrace()") for path in LIB.rglob("*.c")
                         if re.search(r"\bptrace\(PTRACE_", path.read_text())
                         and layer_of(path) not in ("monitor", "arch"))

    def test_the_rest_use_only_the_public_header(self):
        """The two tools also share the containers of lib/base, which know nothing of tracing."""
        folders = [path for path in TOOLS.iterdir() if path.is_dir() and path.name != "monitor"]
        self.assert_none((path, name) for folder in folders
                         for path, header, name in includes(folder)
                         if header and header.parts[0] != "base")
        self.assert_none((path, name) for folder in ("examples", "include", "sdt")
                         for path, header, name in includes(SOURCE / folder) if header)
