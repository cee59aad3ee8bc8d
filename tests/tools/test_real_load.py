"""PostgreSQL, a JVM and CPython under load, with all their markers armed, against an untraced run.

Each runs from a private copy, so that the perf backend can probe it. Only scripts/stress runs more
than the jump backend.
"""

import re
import shutil
from pathlib import Path

import harness
import postgresql
import stress
from behaviour import EVERY, WORKLOADS, each


def private_tree(folder, *copied):
    """The folder again, with copies of some files and links to the rest."""
    top = harness.scratch() / folder.relative_to("/")
    for path in filter(Path.is_file, folder.rglob("*")):
        place = top / path.relative_to(folder)
        place.parent.mkdir(parents=True, exist_ok=True)
        if path.name in copied:
            shutil.copy(path, place)
        else:
            place.symlink_to(path)
    return top


class Load(stress.Stress):
    backends = stress.size(("jump",), EVERY)

    def work(self, for_jumps):
        """A hit that traps costs up to a thousand times more."""
        return for_jumps if self.backend == "jump" else max(for_jumps // 10, 1)

    def counts(self, trace):
        self.assertEqual(trace.sites["refused"], 0, trace.stderr)
        self.report(f"{sum(trace.sites.values())} sites, {trace.summary['hits']} hits, "
                    f"{trace.summary['lost']} lost")
        return {row["probe"]: row["count"] for row in trace.of("count")}

    def words(self, path):
        return ["--count", *([] if self.in_kernel else ["--lossless"]), f"usdt:{path}:*:*"]


class Pgbench(postgresql.Cluster, Load):
    def pgbench(self, *words):
        return self.call([postgresql.program("pgbench"), "-h", self.dir, "-U", "bench", *words,
                          "postgres"]).stdout

    def balances(self, transactions):
        """With a seed, the same transactions run in some order, and that does not change sums."""
        self.pgbench("-i", "-q")
        self.assertIn(f"processed: {4 * transactions}/{4 * transactions}",
                      self.pgbench("-c", 4, "-j", 4, "-t", transactions, "--random-seed", 7))
        return self.sql("SELECT sum(abalance::bigint * aid) FROM pgbench_accounts",
                        "SELECT sum(tbalance * tid) FROM pgbench_tellers",
                        "SELECT count(*), sum(delta) FROM pgbench_history")

    def test_the_same_balances(self):
        home = postgresql.program("postgres").parents[1]
        server_path = private_tree(home, "postgres") / "bin" / "postgres"
        (server_path.parents[4] / "share").symlink_to("/usr/share")
        server = self.start_server(server_path)
        transactions = self.work(stress.size(100, 5000))
        untraced = self.balances(transactions)
        tracer = self.attach(self.words(server_path), server.pid)
        self.assertEqual(self.balances(transactions), untraced)
        trace = self.detach(tracer, may_lose=self.in_kernel)
        self.stop_server(server)
        counts = self.counts(trace)
        self.assertGreaterEqual(counts["postgresql:query__done"] + trace.summary["lost"],
                                4 * 7 * transactions)


class Jvm(Load):
    def test_the_same_checksum(self):
        home = private_tree(harness.need("java").resolve().parents[1], "java", "libjvm.so",
                            "libjli.so")
        self.call([harness.need("javac"), "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "-d",
                   self.dir, harness.readable(WORKLOADS / "Load.java")])
        command = [home / "bin" / "java", "-XX:-UsePerfData", "-Xmx32m", "-XX:+UseG1GC",
                   "-XX:+DTraceMonitorProbes", "-XX:+DTraceAllocProbes", "-cp", self.dir, "Load",
                   self.work(stress.size(3000, 100000))]
        trace = self.trace(self.words(home / "lib" / "server" / "libjvm.so"), command,
                           may_lose=self.in_kernel)
        self.assertEqual(trace.stdout, self.call(command).stdout)
        self.assertGreater(self.counts(trace)["hotspot:object__alloc"], command[-1])


class Python(Load):
    # Threads, signals, children and waits, as well as computing.
    MODULES = ["test_fork1", "test_generators", "test_epoll", "test_threadsignals"]
    MORE = ["test_exceptions", "test_wait4", "test_select", "test_poll", "test_thread", "test_mmap"]
    MOST = ["test_threading", "test_signal", "test_os", "test_json", "test_re", "test_gc",
            "test_queue", "test_ctypes", "test_faulthandler"]

    @staticmethod
    def verdicts(process):
        return sorted(re.findall(r"^(test\w+ \(\S+\))(?:\n.*)? \.\.\. (ok|skipped|FAIL|ERROR)",
                                 process.stdout, re.MULTILINE))

    @each(stress.size(MODULES[:2], MODULES + MORE + MOST))
    def test_the_same_verdicts_in(self, module):
        if module in self.MOST and self.backend != "jump":
            self.skipTest("it has too many hits for a backend that traps")
        if not Path("/usr/lib/python3.11/test/test_os.py").exists():
            self.skipTest("libpython3.11-testsuite is not installed")
        python = harness.readable(harness.need("/usr/bin/python3.11"))
        command = [python, "-m", "test", "-v", module]
        untraced = self.call(command, None, privileged=self.in_kernel)
        trace = self.trace(self.words(python), command, untraced.returncode, self.in_kernel)
        self.assertEqual(self.verdicts(trace), self.verdicts(untraced))
        self.assertIn("ok", dict(self.verdicts(untraced)).values())
        self.assertGreater(self.counts(trace)["python:line"], 1000)
        self.report(f"{len(self.verdicts(trace))} tests")
