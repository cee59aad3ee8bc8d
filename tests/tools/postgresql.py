"""A PostgreSQL server of the test's own."""

import functools
import shutil
import signal
import unittest
from pathlib import Path

import harness
from behaviour import WORKLOADS


@functools.cache
def program(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if not found:
        raise unittest.SkipTest("PostgreSQL is not installed")
    return found[-1]


class Cluster(harness.Case):
    cluster = None

    def server_command(self, postgres=None):
        """Tests take turns with one cluster, which listens only on a socket in their folder."""
        if not Cluster.cluster:
            folder = harness.scratch() / "data"
            self.call([program("initdb"), "--no-sync", "-A", "trust", "-U", "bench", folder])
            Cluster.cluster = folder
        self.addCleanup(self.forget_cluster_if_in_use)
        settings = ["listen_addresses=", "fsync=off", "autovacuum=off", "log_checkpoints=on",
                    "shared_buffers=16MB", "dynamic_shared_memory_type=mmap"]
        return [postgres or program("postgres"), "-D", Cluster.cluster, "-k", self.dir,
                *(word for setting in settings for word in ("-c", setting))]

    def forget_cluster_if_in_use(self):
        """After a failure. The server's children leave its process group, so it must end them."""
        if (Cluster.cluster / "postmaster.pid").exists():
            self.call([program("pg_ctl"), "stop", "-m", "immediate", "-D", Cluster.cluster], None)
            shutil.rmtree(Cluster.cluster)
            Cluster.cluster = None

    def start_server(self, postgres=None):
        scope = Path("/proc/sys/kernel/yama/ptrace_scope")
        if scope.exists() and int(scope.read_text()):
            self.skipTest("Yama forbids attaching to a server that has not allowed it")
        server = self.start(self.server_command(postgres))
        server.err.expect("ready to accept connections")
        return server

    def stop_server(self, server):
        server.kill(signal.SIGINT)
        self.assertEqual(server.wait(), 0, server.stderr)
        self.assertNotIn("terminated by signal", server.stderr)

    def psql(self):
        return [program("psql"), "-XAqt", "-h", self.dir, "-U", "bench", "postgres"]

    def sql(self, *statements):
        return self.call([*self.psql(),
                          *(word for statement in statements for word in ("-c", statement))]).stdout

    def run_client(self):
        self.call(["sh", harness.readable(WORKLOADS / "pg_client.sh"), self.dir],
                  env={"PATH": f"{program('psql').parent}:/usr/bin:/bin"})
