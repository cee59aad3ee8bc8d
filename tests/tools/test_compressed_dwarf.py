"""Compressed DWARF, which is unpacked unit by unit, gives what it gives when it is whole."""

import re
import subprocess
from pathlib import Path

import harness
from behaviour import Behaviour, each
from test_split_dwarf import Split, compile_in, run
from test_variables import line_of, once, telling_lines

BUILDS = {
    "gcc_dwarf4": ("gcc", "-O2", "-gdwarf-4"),
    "gcc_dwarf5": ("gcc", "-O2", "-gdwarf-5"),
    "clang_dwarf5": ("clang", "-O2", "-gdwarf-5"),
}

# A function with inlined copies, one that has nothing else, a return, and another unit's global.
IN_LIBC = ["uprobe:libc:malloc", "uprobe:libc:tcache_get", "uretprobe:libc:_int_malloc",
           "uprobe:libc:_IO_new_file_xsputn(n, flags=_IO_list_all)"]


class Programs(Split):
    @once
    @each(BUILDS)
    def test_lines_variables_and_inlined_frames(self, how):
        probes = [*telling_lines(), "uprobe:twice", line_of("memory") + "(label, own, counter)"]
        program = compile_in(self.dir, "lines.c", how, split=False)
        _, whole = self.observe(program, probes)
        self.assertTrue(any(fields for _, fields in whole[0]))
        run("objcopy", "--compress-debug-sections=zlib", program)
        self.assertEqual(self.observe(program, probes)[1], whole)


class Libc(Behaviour):
    backends = ("jump",)

    def unpack_debug_file(self):
        """Into a folder for --debug-dir."""
        libc = re.search(r"/\S*/libc\.so\.6", Path("/proc/self/maps").read_text())[0]
        notes = subprocess.check_output([harness.need("readelf"), "-n", libc], text=True)
        name = "{}/{}.debug".format(*re.search(r"Build ID: (..)(\w+)", notes).groups())
        packed = Path("/usr/lib/debug/.build-id") / name
        if not packed.exists():
            self.skipTest("needs libc6-dbg")
        whole = self.dir / ".build-id" / name
        whole.parent.mkdir(parents=True)
        run("objcopy", "--decompress-debug-sections", packed, whole)
        self.assertGreater(whole.stat().st_size, 2 * packed.stat().st_size)
        return self.dir

    def observe(self, *options):
        trace = self.trace([*options, "-v", "--stack", *IN_LIBC], ["/bin/echo", "a", "b"])
        hits = [(hit["probe"], re.sub(r"0x\w+|\d{9,}", "an address", repr(hit["args"])),
                 [(frame["symbol"], frame.get("source"), frame.get("line"))
                  for frame in hit["stack"]]) for hit in trace.hits]
        return re.findall(r".* at 0x.*", trace.stderr), hits

    def test_sites_fields_and_stacks(self):
        sites, hits = self.observe("--debug-dir", self.unpack_debug_file())
        self.assertEqual(len({name for name, _, _ in hits}), len(IN_LIBC))
        self.assertEqual(self.observe(), (sites, hits))
