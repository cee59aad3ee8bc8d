"""The benchmark of arming still runs, and its counts still agree. Its times are not tested."""

import json
import sys

import harness
from behaviour import MONITORED


class Arming(harness.Case):
    def test_a_short_run(self):
        result = self.call([sys.executable, harness.SOURCE / "tests/bench/arming.py", "--json",
                            "--runs", "1", "--functions", "20", *MONITORED],
                           env={"SDTRACE_BUILD": harness.BUILD}, privileged=True)
        self.assertEqual({name: list(runs) for name, runs in json.loads(result.stdout).items()},
                         dict.fromkeys(MONITORED, ["20", "200"]))
