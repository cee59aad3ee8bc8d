"""The benchmark still runs, and its counts still agree. How long anything takes is not tested."""

import json
import sys

import harness
from behaviour import need_backend


class Bench(harness.Case):
    def test_a_short_run(self):
        methods = ["idle", "floor", "jump", "ptrace"]
        result = self.call([sys.executable, harness.SOURCE / "tests/bench/hit.py", "--json",
                            "--runs", "2", "--scale", "0.01", *methods],
                           env={"SDTRACE_BUILD": harness.BUILD}, privileged=True)
        self.assertEqual({name: len(runs) for name, runs in json.loads(result.stdout).items()},
                         dict.fromkeys(methods, 2))

    def test_the_kernels_methods(self):
        need_backend("tracefs")
        for script, words, rows in [("hit.py", ["--scale", "0.01"], ["tracefs", "perf"]),
                                    ("attach.py", [], ["tracefs"])]:
            result = self.call([sys.executable, harness.SOURCE / "tests/bench" / script, "--json",
                                "--runs", "1", *words, *rows],
                               env={"SDTRACE_BUILD": harness.BUILD}, privileged=True)
            self.assertEqual(list(json.loads(result.stdout)), rows)
