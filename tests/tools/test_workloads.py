"""Debian's own Python, Ruby, libstdc++ and JVM, on programs whose every call is known."""

import collections
import re
from pathlib import Path

import elf
import harness
from behaviour import MONITORED, WORKLOADS, Behaviour, only

LONG_FUNCTION = "a_function_with_a_name_that_is_much_longer_than_sixty_four_bytes_in_total_END"


class Python(Behaviour):
    # fib(10) makes 177 calls, and a generator returns at each yield and at its end.
    CALLS = {"leaf": 1000, "fib": 177, "boom": 3, "gen": 3, "größe": 1, LONG_FUNCTION: 1,
             "<module>": 1}

    def run_script(self, *words):
        self.python = harness.need("/usr/bin/python3.11")
        self.script = harness.readable(WORKLOADS / "py_calls.py")
        return self.trace(words, [self.python, "-I", "-S", self.script])

    def calls(self, trace, probe):
        return collections.Counter(function for file, function, _ in trace.rows(probe=probe)
                                   if file == str(self.script))

    def test_returns(self):
        trace = self.run_script("python:function__return(str(arg0), str(arg1), arg2)")
        self.assertEqual(self.calls(trace, "python:function__return"), self.CALLS)
        lines = {line for _, function, line in trace.rows() if function == "leaf"}
        self.assertEqual(lines, {2})
        self.assert_native(trace)

    def test_entries_once_line_is_raised(self):
        trace = self.run_script("--raise", "python:line",
                                "python:function-entry(str(arg0), str(arg1), arg2)")
        self.assertEqual(self.calls(trace, "python:function__entry"), self.CALLS)
        self.assertEqual({hit["probe"] for hit in trace.hits}, {"python:function__entry"})

    def test_every_site_at_once(self):
        trace = self.run_script("python:*")
        self.assert_native(trace, len(elf.notes(self.python)))
        hits = collections.Counter(hit["probe"] for hit in trace.hits)
        self.assertGreater(hits["python:function__entry"], sum(self.CALLS.values()))
        self.assertEqual(hits["python:function__entry"], hits["python:function__return"])
        self.assertEqual(hits["python:gc__start"], hits["python:gc__done"])

    def test_count(self):
        trace = self.run_script("--count", "python:function__return(f=str(arg0), n=str(arg1))")
        counts = {row["args"]["n"]: row["count"] for row in trace.of("count")
                  if row["args"]["f"] == str(self.script)}
        self.assertEqual(counts, self.CALLS)


class Ruby(Behaviour):
    def test_method_entries(self):
        script = harness.readable(WORKLOADS / "rb_calls.rb")
        trace = self.trace(["ruby:method__entry(method=str(arg1), file=str(arg2))"],
                           [harness.need("ruby3.1"), "--disable-gems", script, "tp"])
        methods = collections.Counter(method for method, file in trace.rows()
                                      if file == str(script))
        self.assertEqual(methods, {"price": 1000, "total": 10, "boom": 3, "open": 1})


class Exceptions(Behaviour):
    def test_throws_and_catches(self):
        program = harness.build(WORKLOADS / "throw.cc", cc="g++", flags=["-g", "-pthread"])
        trace = self.trace(["libstdcxx:throw(type=str(*(arg1 + 8)))", "libstdcxx:catch"], [program])
        self.assertEqual(trace.stdout, "caught 17\n")
        self.assertEqual(trace.tally("type", probe="libstdcxx:throw"),
                         {"St13runtime_error": 7, "5MyErr": 5, "St12out_of_range": 3, "i": 2})
        self.assertEqual(len(trace.select(probe="libstdcxx:catch")), 19)
        in_thread = {hit["args"]["type"] for hit in trace.select(probe="libstdcxx:throw")
                     if hit["tid"] != hit["pid"]}
        self.assertEqual(in_thread, {"5MyErr"})


class Jvm(Behaviour):
    """The launcher loads libjvm with dlopen, and the JVM takes SIGSEGV in normal operation."""

    classes = None

    @staticmethod
    def library():
        return Path(harness.need("java")).resolve().parents[1] / "lib/server/libjvm.so"

    def java(self, *options):
        if not Jvm.classes:
            folder = harness.scratch()
            self.call([harness.need("javac"), "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData",
                       "-d", folder, harness.readable(WORKLOADS / "Gc.java")])
            Jvm.classes = folder
        return [harness.need("java"), "-XX:+UseSerialGC", "-XX:-UsePerfData", *options,
                "-cp", Jvm.classes, "Gc"]

    def test_classes_and_collections(self):
        log = self.dir / "classes.log"
        # The kernel is in time only for a library that it is told of at the start.
        where = f"usdt:{self.library()}:hotspot" if self.in_kernel else "hotspot"
        trace = self.trace([f"{where}:class__loaded(name=str(arg0, arg1))", f"{where}:gc__begin"],
                           self.java(f"-Xlog:class+load:file={log}:none"))
        logged = re.findall(r"^(\S+) source:", log.read_text(), re.MULTILINE)
        traced = trace.values("name", probe="hotspot:class__loaded")
        self.assertIn("Gc$Alpha", logged)
        self.assert_same(sorted(name.replace("/", ".") for name in traced), sorted(logged))
        self.assertEqual(len(trace.select(probe="hotspot:gc__begin")), 5)

    @only(*MONITORED)
    def test_every_site_at_once(self):
        trace = self.trace(["--count", "--lossless", "hotspot*:*", "hs_private:*"], self.java())
        counts = {row["probe"]: row["count"] for row in trace.of("count")}
        self.assertEqual((counts["hotspot:gc__begin"], counts["hotspot:gc__end"]), (5, 5))
        self.assertEqual(trace.sites["refused"], 0, trace.stderr)
        self.assertEqual(sum(trace.sites.values()), len(elf.notes(self.library())))
