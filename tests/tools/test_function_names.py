"""Which functions a name stands for, what their events are called, and what a miss is told."""

import collections
import os

import harness
import named
import procfs
from behaviour import OWN_FAILURE, Behaviour, each


class Names(Behaviour):
    def counts(self, names, path, **options):
        trace = self.trace([f"uprobe:{name}()" for name in names], [path], **options)
        return collections.Counter(hit["probe"].removeprefix("uprobe:") for hit in trace.hits)

    def test_aliases_fire_once_under_the_name_that_was_asked_for(self):
        for asked, reported in {"__work": "__work", "work_too": "work_too",
                                "named:*work*": "work"}.items():
            self.assertEqual(self.counts([asked], named.program()), {reported: 12})

    def test_versions(self):
        self.assertEqual(
            self.counts(["versioned", "versioned@OLD", "libversioned:versioned@@*"],
                        named.program()),
            {"versioned": 7, "versioned@OLD": 1, "versioned@@NEW": 6})

    def test_each_call_counts_once_whatever_the_compiler_made_of_it(self):
        self.assertEqual(
            self.counts(["scaled", "named:with_cold*", "named:split*", "split.part.0", "untyped"],
                        named.program()),
            {"scaled": 6, "with_cold": 6, "split": 6, "split.part.0": 3, "untyped": 6})

    def test_cxx(self):
        wanted = {
            "shop::Cart::add": [1, 2],
            '"shop::Cart::add(int)"': [1],
            '"shop::Cart::add(long,char const *) const"': [2],
            "_ZN4shop4Cart3addEi": [1],
            "shop::Cart::operator+": [3],
            "shop::Cart::operator()": [4],
            "shop::Cart::operator<": [5],
            "shop::twice": [6, 7],
            "shop::twice<long>": [7],
            '"int shop::twice<int>(void*, int)"': [6],
            "shop::label": [8],
            "unseen": [9],
            '"(anonymous namespace)::unseen"': [9],
            "plain": [10],
        }
        trace = self.trace([f"uprobe:{name}(id=i32(arg1))" for name in wanted],
                           [named.cxx_program()])
        for name, ids in wanted.items():
            self.assertEqual(trace.values("id", probe="uprobe:" + name.strip('"')), ids, name)

    def test_a_glob_gives_cxx_names_without_parameters(self):
        self.assertEqual(self.counts(["shop::*add", "shop::tw*"], named.cxx_program()),
                         {"shop::Cart::add": 2, "shop::twice<int>": 1, "shop::twice<long>": 1})

    @each(named.DEBUG_KINDS)
    def test_debug_file(self, kind):
        self.assertEqual(self.counts(["hidden_helper", "scaled"], named.stripped(kind)[0]),
                         {"hidden_helper": 6, "scaled": 6})

    def test_debuginfod(self):
        path, debug = named.stripped()
        for file in "", "named:", f"{path}:":
            env, requests = named.serve(self, path, debug)
            env["DEBUGINFOD_CACHE_PATH"] = harness.scratch()
            self.assertEqual(self.counts([f"{file}hidden_helper"], path, env=env),
                             {"hidden_helper": 6})
            self.assertEqual(len(requests), 1, "the libraries' files are not asked for")

    def test_a_running_target_is_not_held_during_a_download(self):
        library = named.library("-g")
        copy = harness.readable(library)
        named.output("strip", copy)
        target = self.start(["env", f"LD_PRELOAD={copy}", "cat"])
        target.send("up")
        target.out.line()
        tracers = []
        env, _ = named.serve(self, copy, library,
                             lambda: tracers.append(procfs.tracer(target.pid)))
        self.assert_native(
            self.detach(self.attach(["uprobe:libversioned:first_edition"], target.pid, env=env)), 1)
        self.assertEqual(tracers, [0])


class Misses(harness.Case):
    def complaint(self, probe, path):
        return self.call([harness.tool("sdt-trace"), probe, "--", path], status=OWN_FAILURE)

    def assert_told(self, path, cases, kind="uprobe"):
        """With a path the command is never run; with a file's name the answer comes at its end."""
        for name, message in cases.items():
            at_once = self.complaint(f"{kind}:{path}:{name}", path)
            self.assertRegex(at_once.stderr, message)
            self.assertEqual(at_once.stdout, "")
            self.assertRegex(self.complaint(f"{kind}:{path.name}:{name}", path).stderr, message)

    def test_c(self):
        self.assert_told(named.program(), {
            "hiden_helper": "matches hiden_helper; the nearest is hidden_helper\n",
            "scaler": "the nearest is scaled\n",
            "with_cold.cold": "cold part",
            "vanished+0": "it has only inlined copies, which have no offsets",
            "nothing_like_it": "matches nothing_like_it\n",
            "nothing_like_*": "always inlined is found only by its whole name",
        })

    def test_an_address(self):
        path = named.program()
        self.assertIn("has no code at 0x10", self.complaint(f"uprobe:{path}:0x10", path).stderr)

    def test_cxx(self):
        self.assert_told(named.cxx_program(), {
            "shop::Cart::ad": "the nearest (is|are) shop::Cart::add",
            "label": "the nearest is shop::label\n",
            '"shop::Cart::add(char)"': r"the nearest (is|are) shop::Cart::add\(int\)",
        })

    def test_a_function_of_another_file(self):
        path = named.program()
        self.assertIn("only calls it", self.complaint(f"uprobe:{path}:puts", path).stderr)
        self.assertRegex(self.complaint("uprobe:named:puts", path).stderr,
                         r"but one in \S+/libc.so.6 does")

    def test_a_file_that_has_lost_its_path(self):
        copy = harness.readable(named.library())
        held = os.open(copy, os.O_RDONLY)  # without privilege, the only way left to the file
        target = self.start(["env", f"LD_PRELOAD={copy}", "cat"], pass_fds=[held])
        os.close(held)
        target.send("up")
        target.out.line()
        copy.unlink()
        result = self.call([harness.tool("sdt-trace"), "uprobe:first_editon", "-p", target.pid],
                           status=OWN_FAILURE)
        self.assertIn("the nearest is first_edition", result.stderr)

    def test_a_version(self):
        self.assertIn("no such version; the nearest are versioned@NEW and versioned@OLD",
                      self.complaint("uprobe:versioned@NEWER", named.program()).stderr)

    def test_a_stripped_file(self):
        path, _ = named.stripped()
        self.assert_told(path, {"main": "named is stripped.*-dbgsym.*set DEBUGINFOD_URLS"})
        self.assertRegex(self.complaint("uprobe:main", path).stderr, f"{path} .*stripped")
        self.assert_told(path, {"named.c:1": "named has no DWARF.*-g"}, "line")

    def test_lines(self):
        lines = (harness.TARGETS / "named.c").read_text().split("\n")
        blank = lines.index("\t\thidden_helper(\"x\", i);")
        self.assert_told(named.program(), {
            "namde.c:20": r"no source file .*matches namde.c; the nearest is named.c\n",
            f"named.c:{blank}": rf"no code .*; the nearest are named.c:{blank - 1} and "
                                rf"named.c:{blank + 1}\n",
        }, "line")

    def test_only_a_marker_can_be_raised(self):
        result = self.call([harness.tool("sdt-trace"), "--raise", "uprobe:main", "a:b", "--",
                            named.program()], status=OWN_FAILURE)
        self.assertIn("only a marker", result.stderr)
