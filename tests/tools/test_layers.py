"""Who may include what, as docs/architecture.md says."""

import re
import unittest

from harness import SOURCE

LAYERS = ["base", "plan", "ring", "arch", "object", "process", "probe", "monitor", "backend",
          "tracer"]
LIB, TOOLS = SOURCE / "lib", SOURCE / "tools"

# Headers that their own folder keeps to itself.
PRIVATE = {"object/internal.h", "object/debug_info.h", "probe/parsed.h", "arch/decoder.h",
           "arch/dialect.h", "arch/builder.h"}
OWNERS = {"capstone/": "arch", "elfutils/": "object", "gelf.h": "object", "libelf.h": "object"}


def includes(folder):
    """(file, the library's header or None, the name as written) for each #include under it."""
    for path in sorted(folder.rglob("*.[chS]")):
        for name in re.findall(r'^\s*#\s*include\s*["<](.*)[">]', path.read_text(), re.MULTILINE):
            found = [(start / name).resolve() for start in (path.parent, LIB)]
            found = next((header for header in found if header.is_file()), None)
            inside = found and LIB in found.parents
            yield path, found.relative_to(LIB) if inside else None, name


def layer_of(path):
    return path.relative_to(LIB).parts[0]


class Layers(unittest.TestCase):
    def assert_none(self, offences):
        self.assertEqual([f"{path.relative_to(SOURCE)}: {name}" for path, name in offences], [])

    def test_every_folder_has_its_place(self):
        self.assertCountEqual([path.name for path in LIB.iterdir() if path.is_dir()], LAYERS)
        self.assertEqual({header.parts[0] for _, header, _ in includes(LIB) if header}, set(LAYERS))

    def test_a_folder_uses_only_earlier_ones(self):
        self.assert_none((path, name) for path, header, name in includes(LIB)
                         if header and LAYERS.index(header.parts[0]) > LAYERS.index(layer_of(path)))

    def test_private_headers_stay_in_their_folder(self):
        self.assert_none((path, name) for path, header, name in includes(LIB)
                         if str(header) in PRIVATE and header.parts[0] != layer_of(path))

    def test_an_architecture_keeps_its_headers(self):
        self.assert_none((path, name) for path, header, name in includes(LIB)
                         if header and header.parts[0] == "arch" and len(header.parts) > 2
                         and path.parent != LIB / header.parent)

    def test_each_dependency_has_one_folder(self):
        self.assert_none((path, name) for path, _, name in includes(LIB)
                         for start, owner in OWNERS.items()
                         if name.startswith(start) and layer_of(path) != owner)

    def test_the_rest_use_only_the_public_header(self):
        folders = [path for path in TOOLS.iterdir() if path.is_dir() and path.name != "monitor"]
        folders += [SOURCE / name for name in ("examples", "include", "sdt")]
        self.assert_none((path, name) for folder in folders
                         for path, header, name in includes(folder) if header)
