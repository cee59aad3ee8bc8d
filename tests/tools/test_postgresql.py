"""Debian's PostgreSQL: a postmaster that forks a backend for each connection."""

import collections
import re
from pathlib import Path

import elf
import harness
import procfs
from behaviour import MONITORED, Behaviour, only
from postgresql import Cluster, program

QUERIES = ["--strsize", "512", "postgresql:query__start(sql=str(arg0))",
           "postgresql:query__done(sql=str(arg0))"]

# What pg_client.sh sends on each of its three connections. The last one fails.
SESSION = ["SELECT 1;"] * 9 + ["SELECT pg_sleep(0.05);",
                               f"SELECT 'long' /* {'0' * 300} */ AS end_marker;", "SELECT 1/0;"]


class Server(Cluster, Behaviour):
    def assert_sessions(self, trace, postmaster):
        backends = collections.Counter(hit["pid"] for hit in trace.hits)
        self.assertEqual(len(backends), 3)
        forks = {(fork["pid"], fork["child"]) for fork in trace.of("fork")}
        for pid in backends:
            self.assertIn((postmaster, pid), forks)
            self.assertEqual(trace.values("sql", pid=pid, probe="postgresql:query__start"), SESSION)
            self.assertEqual(trace.values("sql", pid=pid, probe="postgresql:query__done"),
                             SESSION[:-1])

    def semaphores(self, pid):
        path = str(program("postgres"))
        base = next(mapping.start for mapping in procfs.mappings(pid) if mapping.path == path)
        return {procfs.read(pid, base + note.semaphore, 2) for note in elf.notes(path)}

    def test_queries_of_a_running_server(self):
        server = self.start_server()
        tracer = self.attach(QUERIES, server.pid)
        self.run_client()
        self.assert_sessions(self.detach(tracer), server.pid)
        self.stop_server(server)

    @only(*MONITORED)
    def test_queries_of_a_launched_server(self):
        tracer = self.launch(QUERIES, self.server_command())
        tracer.err.expect("ready to accept connections")
        postmaster = int((Cluster.cluster / "postmaster.pid").read_text().split()[0])
        self.run_client()
        self.call([program("pg_ctl"), "stop", "--no-wait", "-D", Cluster.cluster])
        self.assert_sessions(self.finish(tracer), postmaster)

    def test_checkpoint_matches_the_log(self):
        """The checkpointer is older than the tracer, and its operands name a symbol."""
        server = self.start_server()
        tracer = self.attach(["postgresql:checkpoint__done"], server.pid)
        self.sql("CREATE TABLE t AS SELECT generate_series(1, 20000)", "CHECKPOINT",
                 "SELECT pg_switch_wal()", "DROP TABLE t", "SELECT pg_switch_wal()", "CHECKPOINT")
        pattern = (r"checkpoint complete: wrote (\d+) buffers .*; "
                   r"(\d+) WAL file\(s\) added, (\d+) removed, (\d+) recycled")
        logged = [tuple(map(int, server.err.expect(pattern).groups())) for _ in range(2)]
        buffers = int(self.sql("SELECT setting FROM pg_settings WHERE name = 'shared_buffers'"))
        trace = self.detach(tracer)
        self.stop_server(server)
        self.assertEqual(trace.rows(), [(wrote, buffers, *files) for wrote, *files in logged])
        self.assertGreater(logged[0][0], 0)
        self.assertGreater(sum(logged[1][1:]), 0, "the log's file counts would prove nothing")

    @only(*MONITORED)
    def test_every_marker_and_a_clean_detach(self):
        server = self.start_server()
        tracer = self.attach(["--count", "--lossless", "postgresql:*"], server.pid)
        self.assertEqual(self.semaphores(server.pid), {(1).to_bytes(2, "little")})
        self.assertEqual(self.sql("SELECT sum(i) FROM (SELECT generate_series(1, 1000) i "
                                  "ORDER BY 1 DESC) s"), "500500\n")
        trace = self.detach(tracer)
        self.assertEqual(trace.sites["refused"], 0, trace.process.stderr)
        counts = {row["probe"]: row["count"] for row in trace.of("count")}
        self.assertEqual(counts["postgresql:query__start"], 1)
        workers = [pid for pid in harness.children(server.pid) if self.is_background(pid)]
        self.assertTrue(workers)
        for pid in [server.pid, *workers]:
            self.assertEqual(procfs.leftovers(pid), [])
            self.assertEqual(self.semaphores(pid), {bytes(2)})
        self.assertEqual(self.sql("SELECT 1"), "1\n")
        self.stop_server(server)

    @staticmethod
    def is_background(pid):
        try:
            return re.search("checkpointer|writer", Path(f"/proc/{pid}/cmdline").read_text())
        except OSError:
            return False
