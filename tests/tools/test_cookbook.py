"""The commands of docs/cookbook.md as they stand on the page, and the shipped probe files."""

import collections
import json
import os
import re
import shutil
import signal
import time
import unittest

import harness
import test_postgresql
import test_workloads
from answers import thrower
from behaviour import WORKLOADS
from kitchen import Kitchen, latencies, recipes

PAGE = (harness.SOURCE / "docs" / "cookbook.md").read_text()
RECIPES = recipes()


def recipe(title):
    """Gives a test the command under that heading."""

    def mark(test):
        def run(self):
            test(self, RECIPES[title])

        recipe.titles = getattr(recipe, "titles", []) + [title]
        return run

    return mark


class Page(unittest.TestCase):
    def test_every_command_is_run(self):
        self.assertEqual(sorted(recipe.titles), sorted(RECIPES))
        self.assertEqual(PAGE.count("```sh"), len(RECIPES))


class Postgresql(Kitchen, test_postgresql.Cluster):
    @recipe("Which queries are slow?")
    def test_queries(self, command):
        server = self.start_server()
        tracer = self.cook(command, PGDATA=str(self.cluster))
        tracer.err.expect("^sdt-trace: tracing")
        self.run_client()
        tracer.kill(signal.SIGINT)
        self.assertEqual(tracer.wait(), 0)
        self.stop_server(server)
        rows = latencies(tracer.stdout)
        self.assertEqual(sorted(row.count for row in rows.values()), [3, 3, 27])
        self.assertEqual(rows['sql="SELECT 1;"'].count, 27)
        self.assertGreaterEqual(rows['sql="SELECT pg_sleep(0.05);"'].least, 0.05)
        self.assertIn("3 unmatched", tracer.stderr)

    def test_the_shipped_file(self):
        server = self.start_server()
        tracer = self.cook(f"sdt-trace --latency -f postgresql -p {server.pid}")
        tracer.err.expect("^sdt-trace: tracing")
        holder = self.start(self.psql())
        holder.send("CREATE TABLE held (); BEGIN; LOCK held; SELECT 'locked';")
        holder.out.expect("locked")
        waiter = self.start([*self.psql(), "-c", "DROP TABLE held"])
        harness.wait_until(lambda: self.sql("SELECT mode FROM pg_locks WHERE NOT granted"), "a wait")
        holder.close_input()
        self.assertEqual((holder.wait(), waiter.wait()), (0, 0))
        self.sql("CHECKPOINT")
        tracer.kill(signal.SIGINT)
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        self.stop_server(server)
        rows = latencies(tracer.stdout)
        self.assertLessEqual(rows["tag_type=0 mode=8"].total, rows['sql="DROP TABLE held"'].total)
        self.assertEqual([row.count for key, row in rows.items() if key.startswith("flags=")], [1])


class Python(Kitchen, harness.Case):
    def setUp(self):
        super().setUp()
        harness.need("/usr/bin/python3.11")
        self.script = self.dir / "app.py"
        shutil.copy(WORKLOADS / "py_calls.py", self.script)

    @recipe("Where does a Python program spend its time?")
    def test_time_by_function(self, command):
        # By its own clock, nap() takes longer than everything before it, so it is near the top.
        self.script.write_text(
            "import os, time\n"
            "def nap(): time.sleep((time.monotonic() - float(os.environ['BEGUN'])) / 2)\n"
            "before = time.monotonic(); nap(); nap(); print(time.monotonic() - before)\n")
        output = self.serve(command, BEGUN=str(time.monotonic()))
        nap = latencies(output)[f'function="nap" file="{self.script}"']
        self.assertEqual(nap.count, 2)
        self.assertTrue(0 < nap.total < 1.01 * float(output.split()[0]), output)

    @recipe("What happened when?")
    def test_timeline(self, command):
        self.serve(command)
        events = json.loads((self.dir / "python.json").read_text())["traceEvents"]
        calls = [e for e in events if e["ph"] == "X" and e["args"].get("file") == str(self.script)]
        self.assertEqual(collections.Counter(e["name"] for e in calls), test_workloads.Python.CALLS)
        self.assertIn(("python:import__find__load", "site"),
                      {(e["cat"], e["name"]) for e in events if e["ph"] == "X"})
        self.assertIn({"generation": 2}, [e["args"] for e in events])


class Ruby(Kitchen, harness.Case):
    def test_the_shipped_file(self):
        script = harness.readable(WORKLOADS / "rb_calls.rb")
        rows = self.shipped("ruby", harness.need("ruby3.1"), "--disable-gems", script, "tp")
        self.assertEqual({r["args"]["method"]: r["count"] for r in rows
                          if r["args"].get("file") == str(script) and r["args"]["class"] == "Shop"},
                         {"price": 1000, "total": 10, "boom": 3, "open": 1})
        self.assertIn(({"method": "times", "class": "Integer"}, 2),
                      [(r["args"], r["count"]) for r in rows])


class Jvm(Kitchen, harness.Case):
    @recipe("How long does the JVM pause to collect garbage?")
    def test_pauses_and_the_shipped_file(self, command):
        self.call([harness.need("javac"), "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData",
                   "-d", self.dir, harness.readable(WORKLOADS / "Gc.java")])
        output = self.serve(command, JAVA_TOOL_OPTIONS="-XX:-UsePerfData -Xlog:gc:file=gc.log")
        logged = [float(ms) / 1000 for ms in
                  re.findall(r"Pause Full .* ([\d.]+)ms", (self.dir / "gc.log").read_text())]
        row = latencies(output)["full=1"]
        self.assertEqual((row.count, len(logged)), (5, 5))
        self.assertGreater(row.total, 0.99 * sum(logged))

        rows = self.shipped("jvm", harness.need("java"), "-XX:+UseSerialGC", "-XX:-UsePerfData", "Gc")
        counts = [(row["args"], row["count"]) for row in rows]
        self.assertIn(({"full": 1}, 5), counts)
        self.assertIn(({"operation": "GenCollectFull"}, 5), counts)


class Native(Kitchen, harness.Case):
    # What targets/allocator.c asks for.
    SIZES = {"small": [24] * 100, "large": [5000, 6000, 7000]}

    @recipe("Who throws?")
    def test_throws(self, command):
        os.symlink(thrower(), self.dir / "server")
        found = collections.Counter()
        for count, kind, stack in re.findall(r'^ +(\d+)  \S+ +type="(.*)"\n((?: {8}.*\n)+)',
                                             self.serve(command), re.M):
            found[(kind, *re.findall(r"^ +(\w+).* at throw.cc", stack, re.M)[:2])] += int(count)
        self.assertEqual(found, {
            ("St13runtime_error", "parse", "load"): 7, ("5MyErr", "check", "verify"): 5,
            ("St12out_of_range", "lookup", "main"): 3, ("i", "again", "main"): 2})

    def test_the_shipped_file(self):
        self.assertEqual(
            re.findall(r'(\d+)  libstdcxx:(\w+) +type="i"',
                       self.serve(f"sdt-trace -c -f cxx -- {thrower()}")),
            [("4", "catch"), ("2", "throw"), ("2", "rethrow")])

    @recipe("What sizes are passed to malloc?")
    def test_sizes(self, command):
        os.symlink(harness.build("allocator.c"), self.dir / "server")
        bars = re.findall(r"^ +(\w+) \.\. +(\w+) +([1-9]\d*)  █*", self.serve(command), re.M)
        self.assertEqual(bars, [("16", "32", "100"), ("4K", "8K", "3")])

    @recipe("Who allocates those bytes?")
    def test_flame_graph(self, command):
        os.symlink(harness.build("allocator.c"), self.dir / "server")
        self.serve(command)
        lines = (self.dir / "malloc.folded").read_text()
        self.assertEqual(re.findall(r"^_start;.*;main;(\w+);\w*malloc (\d+)$", lines, re.M),
                         [(name, str(sum(sizes))) for name, sizes in self.SIZES.items()])
