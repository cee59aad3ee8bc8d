"""sdt-list against binutils: Debian's programs, other architectures, and odd notes."""

import glob
import itertools
import struct
import zlib

import harness
import listing
from listing import note, output


class Debian(listing.Case):
    def check(self, pattern, provider):
        paths = glob.glob(pattern)
        if not paths:
            self.skipTest(f"{pattern} is not installed")
        sites = self.assert_agrees_with_readelf(paths[0])
        self.assertIn(provider, {site["provider"] for site in sites})

    def test_python(self):
        self.check("/usr/bin/python3.11", "python")

    def test_postgresql(self):
        self.check("/usr/lib/postgresql/*/bin/postgres", "postgresql")

    def test_ruby(self):
        self.check("/usr/lib/*/libruby-3.*.so.3.?", "ruby")

    def test_jvm(self):
        self.check("/usr/lib/jvm/java-17-openjdk-*/lib/server/libjvm.so", "hotspot")

    def test_libstdcxx(self):
        self.check("/usr/lib/*-linux-gnu/libstdc++.so.6", "libstdcxx")


class Toolchains(listing.Case):
    def test_compilers_and_linkers(self):
        for cc, linker, mode in itertools.product(["gcc", "clang"], ["bfd", "gold", "lld", "mold"],
                                                  ["-pie", "-no-pie"]):
            with self.subTest(cc=cc, linker=linker, mode=mode):
                harness.need(f"ld.{linker}")
                sites = self.assert_agrees_with_readelf(
                    listing.program(f"-fuse-ld={linker}", "-fPIE", mode, cc=cc))
                self.assertEqual([site["function"] for site in sites], ["fire", "fire"])

    def test_architectures(self):
        x86, arm, arm64 = "-4@%eax 4@8(%esp)", "-4@r0 4@[sp, #8]", "-4@x0 4@[sp, 8]"
        for target, word, nop, arguments in [
                ("x86_64", ".quad", "nop", x86), ("i386", ".long", "nop", x86),
                ("aarch64", ".quad", "nop", arm64), ("aarch64_be", ".quad", "nop", arm64),
                ("armv7", ".long", "nop", arm), ("thumbv7", ".long", "nop", arm),
                ("armv5", ".long", "nop", arm), ("riscv64", ".quad", "nop", "-4@a0 4@8(sp)"),
                ("powerpc64le", ".quad", "nop", "-4@3 4@8(1)"),
                ("powerpc64", ".quad", "nop", "-4@3 4@8(1)"),
                ("s390x", ".quad", ".byte 0x47, 0, 0, 0", "-4@%r2 4@8(%r15)")]:
            with self.subTest(target):
                [site] = self.assert_agrees_with_readelf(self.cross(target, word, nop, arguments))
                self.assertEqual([(a["type"], a["size"]) for a in site["args"]],
                                 [("signed", 4), ("unsigned", 4)])
                self.assertEqual(site["function"], "_start")

    def test_unknown_architecture_is_listed_without_values(self):
        path = self.cross("powerpc", ".long", "nop", "-4@3")  # ELF32, big-endian
        [site] = self.sites(path)
        self.assertEqual([("test", site["name"], site["address"], site["semaphore"], "-4@3")],
                         listing.readelf_notes(path))
        self.assertIn("architecture", site["args"][0]["error"])

    def cross(self, target, word, nop, arguments):
        source, path = self.dir / f"{target}.s", self.dir / target
        source.write_text(f"""
            .globl _start
            .type _start, %function
        _start:
        990: {nop}
            .size _start, . - _start
            {note("cross", arguments, semaphore="semaphore", word=word)}
            .data
            .balign 4
            .long 1
        semaphore: .short 0
        """)
        # lld cannot link for s390x, so another big-endian file is relabelled.
        triple = "powerpc64" if target == "s390x" else target
        output("clang", f"--target={triple}-linux-gnu", "-c", "-o", f"{path}.o", source)
        output("ld.lld", "-o", path, f"{path}.o")
        if target == "s390x":
            data = bytearray(path.read_bytes())
            struct.pack_into(">H", data, 18, 22)
            path.write_bytes(data)
        return path


class Notes(listing.Case):
    def assemble(self, *texts, flags=("-shared",)):
        folder = harness.scratch()
        sources = [folder / f"part{i}.s" for i in range(len(texts))]
        for source, text in zip(sources, texts):
            source.write_text(f'{text}\n.section .note.GNU-stack, "", %progbits\n')
        return harness.build(*sources, flags=["-nostdlib", *flags])

    def symbol(self, path, name):
        return next(int(line.split()[0], 16) for line in output("nm", path).splitlines()
                    if line.endswith(f" {name}"))

    def test_base_correction_moves_site_and_semaphore(self):
        path = self.assemble(f"""
        site: nop
            {note("moved", site="site + 4096", semaphore="flag + 4096", base="base + 4096")}
            {note("bare", site="site - 16", base="base - 16")}
            {note("baseless", site="site")}
            .section .stapsdt.base, "a"
        base: .byte 0
            .data
        flag: .short 0
        """)
        site, flag = self.symbol(path, "site"), self.symbol(path, "flag")
        self.assertEqual([(s["address"], s["semaphore"], s.get("dead")) for s in self.sites(path)],
                         [(site, flag, None), (site, 0, None), (site, 0, None)])

    def test_missing_base_section(self):
        path = self.dir / "renamed"
        output("objcopy", "--rename-section", ".stapsdt.base=.other", listing.program(), path)
        self.assertEqual(len(self.assert_agrees_with_readelf(path)), 2)

    def test_dead_sites(self):
        sites = self.by_name(self.assemble(f"""
        site: nop
        other: ret
            {note("zero", site="0")}
            {note("nowhere", site="0x12345678")}
            {note("data", site="datum")}
            {note("no_nop", site="other")}
            {note("in_code", site="site", semaphore="site")}
            {note("in_relro", site="site", semaphore="fixed")}
            {note("wild", site="site", semaphore="0x12345678")}
            {note("odd", site="site", semaphore="datum + 1")}
            {note("in_data", site="site", semaphore="datum")}
            {note("in_bss", site="site", semaphore="zeroed")}
            .section .data.rel.ro, "aw"
            .balign 2
        fixed: .short 0
            .data
            .balign 2
        datum: .long 0x90
            .bss
            .balign 2
        zeroed: .short 0
        """, flags=["-shared", "-Wl,-z,relro"]))
        for name, reason in [("zero", "discarded"), ("nowhere", "discarded"),
                             ("data", "not in executable"), ("no_nop", "no nop"),
                             ("in_code", "not in writable"), ("in_relro", "not in writable"),
                             ("wild", "not in writable"), ("odd", "not aligned")]:
            self.assertIn(reason, sites[name]["dead"], name)
            self.assertEqual(sites[name]["semaphore_offset"], 0, name)
        self.assertEqual([(sites[n].get("dead"), bool(sites[n]["semaphore_offset"]))
                          for n in ("in_data", "in_bss")], [(None, True), (None, False)])

    def test_code_that_the_linker_dropped(self):
        source = self.dir / "dropped.c"
        source.write_text("#include <sys/sdt.h>\n"
                          "int unused(int n) { n *= n; STAP_PROBE1(test, unused, n); return n; }\n"
                          "int main(void) { STAP_PROBE(test, used); return 0; }\n")
        for linker in ("bfd", "lld", "mold"):  # gold refuses to link such a program
            with self.subTest(linker):
                harness.need(f"ld.{linker}")
                path = harness.build(source, flags=[f"-fuse-ld={linker}", "-ffunction-sections",
                                                    "-Wl,--gc-sections"])
                sites = self.by_name(path)
                self.assertNotIn("dead", sites["used"])
                self.assertEqual(sites["used"]["function"], "main")
                self.assertEqual("dead" in sites["unused"], " unused\n" not in output("nm", path))

    def test_notes_in_a_segment_need_no_section_headers(self):
        path = self.assemble(".globl _start\n_start:\n990: nop"
                             + note("loaded", listing.FIRST_INT, flags="a"), flags=["-static"])
        expected = self.assert_agrees_with_readelf(path)
        data = bytearray(path.read_bytes())
        struct.pack_into("<Q", data, 40, 0)
        struct.pack_into("<HH", data, 60, 0, 0)
        path.write_bytes(data)
        self.assertEqual((len(expected), self.sites(path)), (1, expected))

    def test_symbol_operands(self):
        names = ["once", "twice", "shared", ".LC0", "mine"]
        operands = " ".join(map(listing.global_int, names))
        if harness.MACHINE == "x86_64":  # aarch64 has no operand for a thread's own variable
            operands += " 4@%fs:mine@tpoff"
        parts = [f"""
            .globl _start, shared
        _start:
        990: nop
            {note("symbols", operands)}
            .data
        once: .long 0
        twice: .long 0
        shared: .long 0
            .section .tdata, "awT"
        mine: .long 0
        """, ".data\ntwice: .long 0"]

        def check(path, *reasons):
            arguments = self.sites(path)[0]["args"]
            self.assertEqual(len(arguments), len(operands.split()))
            for argument, reason in zip(arguments, reasons):
                self.assertEqual(argument["readable"], reason is None, argument)
                self.assertIn(reason or "", argument.get("error", ""))

        check(self.assemble(*parts, flags=["-pie"]),
              None, "several", None, "local label", "is thread-local", None)
        check(self.assemble(*parts),
              None, "several", None, "local label", "is thread-local", "library")
        check(self.assemble(*parts, flags=["-shared", "-s"]),
              "stripped", "stripped", None, "local label", "stripped", "stripped")


class Sections(listing.Case):
    """What the ELF format allows and the linkers here do not write. readelf vouches for each."""

    HEADER = struct.Struct("<IIQQQQIIQQ")

    def setUp(self):
        super().setUp()
        self.path = self.put(listing.program(), "program")
        self.expected = self.sites(self.path)
        self.data = bytearray(self.path.read_bytes())
        [self.table] = struct.unpack_from("<Q", self.data, 40)
        self.count, self.names = struct.unpack_from("<HH", self.data, 60)

    def header(self, index):
        return list(self.HEADER.unpack_from(self.data, self.table + index * self.HEADER.size))

    def set_header(self, index, fields):
        self.HEADER.pack_into(self.data, self.table + index * self.HEADER.size, *fields)

    def test_extended_numbers(self):
        self.set_header(0, [0, 0, 0, 0, 0, self.count, self.names, 0, 0, 0])
        struct.pack_into("<HH", self.data, 60, 0, 0xffff)
        self.path.write_bytes(self.data)
        self.assertEqual(self.assert_agrees_with_readelf(self.path), self.expected)
        self.path.write_bytes(self.data[:-1])
        self.assertIn("truncated", self.list(self.path, status=2).stderr)

    def test_compressed_symbols(self):
        symtab, compressed, zlib_type = 2, 0x800, 1
        [symbols] = [i for i in range(self.count) if self.header(i)[1] == symtab]
        for index in (symbols, self.header(symbols)[6]):
            name, kind, flags, address, offset, size, link, info, align, entry = self.header(index)
            packed = (struct.pack("<IIQQ", zlib_type, 0, size, align)
                      + zlib.compress(self.data[offset:offset + size]))
            self.data += bytes(-len(self.data) % 8)
            self.set_header(index, [name, kind, flags | compressed, address, len(self.data),
                                    len(packed), link, info, 8, entry])
            self.data += packed
        self.path.write_bytes(self.data)
        self.assertIn("fire", output("readelf", "--decompress", "-p", ".strtab", self.path))
        self.assertEqual(self.sites(self.path), self.expected)
        self.assertEqual({site["function"] for site in self.expected}, {"fire"})


class Lines(listing.Case):
    LINE = 1 + next(i for i, line in enumerate((listing.DATA / "listed.c").read_text().split("\n"))
                    if "the line of raised" in line)
    FOUND = ("fire", f"{listing.DATA}/listed.c", LINE)

    def where(self, path, **options):
        site = self.by_name("-v", path, **options)["raised"]
        return site["function"], site.get("source"), site.get("line")

    def split(self, original):
        path, debug = self.dir / "program", self.dir / "program.debug"
        output("objcopy", "--only-keep-debug", "--compress-debug-sections", original, debug)
        output("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", original, path)
        return path, debug

    def test_from_the_file(self):
        for cc, flag in itertools.product(["gcc", "clang"], ["-gdwarf-4", "-gdwarf-5"]):
            with self.subTest(cc=cc, flag=flag):
                self.assertEqual(self.where(listing.program(flag, cc=cc)), self.FOUND)
        self.assertEqual(self.where(listing.program()), ("fire", None, None))

    def test_from_a_debug_file_that_belongs(self):
        for flag in ("-Wl,--build-id", "-Wl,--build-id=none"):
            with self.subTest(flag):
                path, debug = self.split(listing.program("-g", flag))
                self.assertEqual(self.where(path), self.FOUND)
                self.assertIn("debug file", self.sites(debug)[0]["dead"])
                output("objcopy", "--only-keep-debug", listing.program("-g", "-O1", flag), debug)
                self.assertEqual(self.where(path), (None, None, None))

    def test_debuginfod_is_never_asked(self):
        path, debug = self.split(listing.program("-g", "-Wl,--build-id=0xabcdef12"))
        self.put(debug, "server/buildid/abcdef12/debuginfo")
        debug.unlink()
        self.assertEqual(self.where(path, env={"DEBUGINFOD_URLS": f"file://{self.dir}/server"}),
                         (None, None, None))
