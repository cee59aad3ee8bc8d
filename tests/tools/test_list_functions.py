"""sdt-list --functions, against nm, readelf and c++filt."""

import lzma
import re
from pathlib import Path

import harness
import listing
import named
from listing import output


def system_library(name):
    return Path(output("g++", f"-print-file-name={name}").strip()).resolve()


def versioned_name(function):
    if not function["version"]:
        return function["symbol"]
    return f"{function['symbol']}{'@@' if function['default_version'] else '@'}{function['version']}"


class Case(listing.Case):
    def functions(self, *arguments, **options):
        return self.sites("--functions", *arguments, **options)

    def names(self, pattern, *arguments, **options):
        return [f["name"] for f in self.functions("-m", pattern, *arguments, **options)]

    def assert_lists_as(self, path, truth, **options):
        """It has the functions that nm finds in `truth`, each once, but for labels and cold parts."""
        typed = re.findall(r" I?FUNC .* (\S+)$", output("readelf", "-sW", truth), re.MULTILINE)
        wanted = [(name, address) for name, address in named.nm(truth)
                  if name in typed and not re.search(r"\.cold|\$plt", name)]
        got = [(f["symbol"], f["address"]) for f in self.functions(path, **options)]
        self.assertEqual(sorted(got), sorted(wanted))


class Symbols(Case):
    def test_a_program_of_each_linker(self):
        for linker, needs in {"bfd": "ld", "lld": "ld.lld", "mold": "mold"}.items():
            with self.subTest(linker):
                harness.need(needs)
                path = named.program(f"-fuse-ld={linker}")
                self.assert_lists_as(path, path)
                self.list("--functions", "-m", "puts*", path, status=1)

    def test_the_exports_of_libc_with_their_versions(self):
        path = system_library("libc.so.6")
        rows = re.findall(r": (\w+) +(\w+) (I?FUNC) +\w+ +\w+ +\d+ (\S+)",
                          output("readelf", "--dyn-syms", "-W", path))
        sections = listing.readelf_sections(path)
        self.assertGreater(len(rows), 1000)
        self.assertEqual(
            sorted((versioned_name(f), f["address"], f["offset"], f["size"], f["ifunc"])
                   for f in self.functions(path) if f["exported"]),
            sorted((name, int(at, 16), listing.offset_by_sections(sections, int(at, 16)),
                    int(size, 0), kind == "IFUNC") for at, size, kind, name in rows))

    def test_versions(self):
        bare = harness.readable(named.library("-s"))
        with open(bare, "r+b") as file:  # no section headers
            file.seek(0x28), file.write(bytes(8))
            file.seek(0x3c), file.write(bytes(4))
        for path in named.library(), named.library("-s"), bare:
            for pattern, wanted in {"versioned": "@OLD @@NEW", "versioned@OLD": "@OLD",
                                    "versioned@NEW": "@@NEW", "vers*@@*": "@@NEW"}.items():
                self.assertEqual([versioned_name(f) for f in self.functions("-m", pattern, path)],
                                 [f"versioned{version}" for version in wanted.split()])
            self.list("--functions", "-m", "versioned@@OLD", path, status=1)

    def test_clones_parts_and_labels(self):
        path = named.program()
        symbols = {name for name, _ in named.nm(path)}
        clones = [name for name in symbols if name.startswith("scaled.")]
        self.assertLessEqual({"with_cold.cold", "split.part.0"}, symbols)
        self.assertEqual(self.names("scaled", path), clones)
        self.assertEqual(self.names("with_cold*", path), ["with_cold"])
        self.assertEqual(self.names("split", path), ["split"])
        self.assertEqual(self.names("split*", path), ["split", "split.part.0"])
        self.assertEqual(self.names("untyped", path), ["untyped"])
        self.list("--functions", "-m", "*typed", path, status=1)

    def test_the_names_of_libstdcxx(self):
        functions = [f for f in self.functions(system_library("libstdc++.so.6")) if f["exported"]]
        symbols = "\n".join(f["symbol"] for f in functions)
        self.assertGreater(len(functions), 1000)
        self.assertEqual([f["name"] for f in functions],
                         output("c++filt", "--no-verbose", input=symbols).split("\n"))

    def test_a_listed_name_in_quotes_finds_its_function(self):
        path = system_library("libstdc++.so.6")
        for function in self.functions(path)[::97]:
            self.assertIn(function, self.functions("-m", f'"{function["name"]}"', path))


class DebugFiles(Case):
    def test_each_kind(self):
        for kind in named.DEBUG_KINDS:
            with self.subTest(kind):
                flags = ["-Wl,--build-id=none"] * (kind == "link_by_checksum")
                self.assert_lists_as(named.stripped(kind)[0], named.program(*flags))

    def test_by_build_id(self):
        path = system_library("libc.so.6")
        name = named.build_id(path)
        debug = Path(f"/usr/lib/debug/.build-id/{name[:2]}/{name[2:]}.debug")
        if not debug.exists():
            self.skipTest("libc6-dbg is not installed")
        [function] = self.functions("-m", "_int_malloc", path)
        self.assertIn(("_int_malloc", function["address"]), named.nm(debug))

    def test_that_of_another_build_is_ignored(self):
        for kind in "link", "link_by_checksum":
            path, debug = named.stripped(kind)
            output("objcopy", "--only-keep-debug", named.program("-fuse-ld=bfd", "-no-pie"), debug)
            result = self.list("--functions", path, status=1)
            self.assertRegex(result.stderr, "named is stripped.*-dbgsym.*DEBUGINFOD_URLS")

    def test_damaged_mini_debug_info_is_ignored(self):
        path, packed = named.stripped("mini")
        whole = packed.read_bytes()
        for contents in whole[:len(whole) // 2], b"text", lzma.compress(b"\x7fELF and no more"):
            packed.write_bytes(contents)
            output("objcopy", f"--update-section=.gnu_debugdata={packed}", path)
            self.assertIn("is stripped", self.list("--functions", path, status=1).stderr)

    def test_debuginfod_is_asked_once_and_only_for_functions(self):
        path, debug = named.stripped()
        env, requests = named.serve(self, path, debug)
        self.list("-v", path, env=env, status=1)
        self.assertEqual(requests, [])
        for _ in range(2):
            self.assert_lists_as(path, named.program(), env=env)
        self.assertEqual(len(requests), 1)
        self.list("--functions", path, status=1)

    def test_the_cache_is_found_wherever_the_client_puts_it(self):
        path, debug = named.stripped()
        env, requests = named.serve(self, path, debug)
        home = harness.scratch()
        (home / ".debuginfod_client_cache").mkdir()
        harness.give(home / ".debuginfod_client_cache")
        for place in ({"DEBUGINFOD_CACHE_PATH": harness.scratch()},
                      {"XDG_CACHE_HOME": harness.scratch()}, {"HOME": home}):
            self.assertEqual(self.names("main", path, env=env | place), ["main"])
        self.assertEqual(len(requests), 3)

    def test_a_wrong_download_is_ignored(self):
        path, _ = named.stripped()
        env, requests = named.serve(self, path, named.cxx_program())
        self.list("--functions", path, env=env, status=1)
        self.assertEqual(len(requests), 1)


class Output(Case):
    SIGNATURE = r"int \(const char \*text, long( int)? count\)"

    def test_json(self):
        [function] = self.functions("-v", "-m", "hidden_helper", named.program())
        self.assertRegex(function["signature"], self.SIGNATURE)
        self.assertEqual(f"{function['source']}:{function['line']}\n",
                         output("addr2line", "-e", named.program(), hex(function["address"])))
        self.assertEqual([function[key] for key in ("version", "exported", "ifunc")],
                         [None, False, False])

    def test_table(self):
        path = named.program()
        address = dict(named.nm(path))["hidden_helper"]
        self.assertRegex(self.list("--functions", "-m", "hidden*", path).stdout,
                         rf"^{path}: 1 function\nADDRESS +SIZE  KIND +FUNCTION\n"
                         rf" *{address:#x} +\d+  internal  hidden_helper  {self.SIGNATURE}\n$")

    def test_a_constructor_has_one_row_and_all_its_symbols(self):
        words = "-m", '"std::locale::locale()"', system_library("libstdc++.so.6")
        self.assertEqual([f["symbol"] for f in self.functions(*words)],
                         ["_ZNSt6localeC1Ev", "_ZNSt6localeC2Ev"])
        self.assertRegex(self.list("--functions", *words).stdout, r": 1 function\n.*\n.*\n$")

    def test_verbose(self):
        self.assertRegex(self.list("--functions", "-v", "-m", "plain", named.cxx_program()).stdout,
                         r"\nplain\(void\*, int\)\n  code .*\n  symbol +_Z5plainPvi\n"
                         r"  source +\S+named.cc:\d+\n  signature +void \(void \*, int id\)\n"
                         r"  parameter  #0  void \*\n  parameter  id  int\n$")

    def test_a_process(self):
        process = self.start(["env", f"LD_PRELOAD={named.library()}", "cat"])
        process.send("up")
        process.out.line()
        functions = self.functions("-m", "versioned", "-p", process.pid)
        self.assertEqual([(f["file"], f["pid"]) for f in functions],
                         [(str(named.library()), process.pid)] * 2)
        self.assertEqual(self.names("libc:puts", "-p", process.pid), ["puts"])
        self.list("--functions", "-m", "libc:versioned", "-p", process.pid, status=1)

    def test_patterns_of_the_wrong_kind(self):
        for words, message in {("--functions", "-m", "usdt:a:b"): "names no function",
                               ("-m", "uprobe:main"): "names no marker"}.items():
            self.assertIn(message, self.list(*words, named.program(), status=2).stderr)
