"""The benchmark still runs, and its counts still agree. How long anything takes is not tested."""

import json
import sys
from xml.etree import ElementTree

import harness
from behaviour import need_backend

BENCH = harness.SOURCE / "tests" / "bench"


class Bench(harness.Case):
    def script(self, name, *words, status=0, **env):
        return self.call([sys.executable, BENCH / name, *words], status, privileged=True,
                         env={"SDTRACE_BUILD": harness.BUILD} | env)

    def bench(self, *words, **options):
        """What it prints, and the rows that it saves."""
        self.saved = self.dir / "results.json"
        result = self.script("main.py", "--scale", "0.001", "--json", self.saved, *words, **options)
        return result.stdout, json.loads(self.saved.read_text())["rows"]

    def assert_ran(self, rows, runs, **methods):
        self.assertEqual({name: {method: len(outcome["samples"]) for method, outcome in row.items()}
                          for name, row in rows.items()},
                         {name: dict.fromkeys(row.split(), runs) for name, row in methods.items()})

    def test_a_short_run_and_its_report(self):
        text, rows = self.bench("--runs", "2", "hit:idle,floor,jump", "calls:jump", "threads:one",
                                "json:jump", "breakpoint", "memory:jump")
        self.assert_ran(rows, 2, hit="idle floor jump", calls="jump", threads="one", json="jump",
                        breakpoint="ptrace bare", memory="jump")
        self.assertRegex(text, r"against the floor .* (yes|no)\n")
        self.assertRegex(text, r"against LTTng-UST +lttng: not run .* unknown\n")

        markdown = self.script("main.py", "--render", self.saved, self.dir / "hit.svg").stdout
        self.assertRegex(markdown, r"\| `jump` hit against the floor \|.*\| (yes|no) \|\n")
        bars = [shape.get("class") for shape in ElementTree.parse(self.dir / "hit.svg").iter()]
        self.assertEqual((bars.count("ours"), bars.count("peer")), (1, 1))

    def test_idle_cost(self):
        _, rows = self.bench("--runs", "1", "dlopen500:libc", "fork:untraced,program", "shell:bare",
                             "signal:program")
        self.assert_ran(rows, 1, dlopen500="libc", fork="untraced program", shell="bare",
                        signal="program")

    def test_shares_of_jumps(self):
        text, rows = self.bench("--runs", "1", "jumps:python", "reach:O1", "goserver:jump")
        self.assert_ran(rows, 1, jumps="python", reach="O1", goserver="jump")
        self.assertRegex(text, r"a C program at -O1 +(\d+) +\1\n")

    def test_large_programs(self):
        text, rows = self.bench("--runs", "1", "large:generated,tenfold")
        self.assert_ran(rows, 1, large="generated tenfold")
        self.assertEqual(rows["large"]["tenfold"]["samples"][0]["sites"], 1720)
        self.assertRegex(text, r"memory at ten times the size .* (yes|no)\n")

    def test_long_runs(self):
        _, rows = self.bench("programs:kept,table,lagging")
        self.assert_ran(rows, 1, programs="kept table lagging")

    def test_the_kernels_methods(self):
        need_backend("tracefs")
        need_backend("perf")
        _, rows = self.bench("--runs", "1", "hit:tracefs,perf", "string:tracefs")
        self.assert_ran(rows, 1, hit="tracefs perf", string="tracefs")
        result = self.script("attach.py", "--json", "--runs", "1", "tracefs")
        self.assertEqual(list(json.loads(result.stdout)), ["tracefs"])

    def test_a_missing_peer_is_skipped(self):
        text, rows = self.bench("hit:gdb", PATH=self.dir)
        self.assertEqual(rows, {"hit": {"gdb": {"skipped": "gdb is not installed"}}})
        self.assertIn("skipped: gdb is not installed", text)

    def test_a_wrong_count_fails(self):
        gdb = self.dir / "gdb"
        gdb.write_text("#!/bin/sh\necho 'breakpoint already hit 1 time'\n")
        gdb.chmod(0o755)
        _, rows = self.bench("hit:gdb", status=1, PATH=f"{self.dir}:{self.environment()['PATH']}")
        self.assertRegex(rows["hit"]["gdb"]["failed"], r"hits counted: 1, where there should be")
