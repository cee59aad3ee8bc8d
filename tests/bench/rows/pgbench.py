"""pgbench's select-only transaction, with the text at the start and the end of every query.

Server, clients and tracer share one processor. So all that a tracer's reader spends is part of the
slowdown, and where the scheduler puts a client, which can halve the rate, is not.
"""

import contextlib
import functools
import re
from pathlib import Path
from typing import Callable, Iterator

import copies
import harness
import slowdown
from core import check_count
from processes import Argv, Process, call, pinned
from tracing import Subject, Text

QUERY = "SELECT abalance FROM pgbench_accounts"

# The built-in script would add queries of its own to the count.
SCRIPT = f"\\set aid random(1, 100000)\n{QUERY} WHERE aid = :aid;\n"

SETTINGS = ["listen_addresses=", "fsync=off", "autovacuum=off", "dynamic_shared_memory_type=mmap"]

CLIENTS = 2
TRANSACTIONS = 10_000

# For each client: together enough to read most of the table's pages into a new server's buffers.
WARM_UP = 2000


def _pgbench(folder: Path, *words: object) -> str:
    command: Argv = [copies.postgresql_folder() / "pgbench", "-h", folder, "-U", "bench", *words]
    return call([*command, "postgres"]).out.text


@contextlib.contextmanager
def _server(folder: Path) -> Iterator[Process]:
    """It listens only on a socket in the folder."""
    with Process([copies.postgres(), "-D", folder / "data", "-k", folder,
                  *(f"--{setting}" for setting in SETTINGS)], unprivileged=True) as server:
        server.expect("ready to accept connections", server.err)
        yield server
        server.interrupt()


@functools.cache
def _cluster() -> Path:
    folder = harness.scratch()
    (folder / "select.sql").write_text(SCRIPT)
    call([copies.postgresql_folder() / "initdb", "--no-sync", "-A", "trust", "-U", "bench",
          folder / "data"], unprivileged=True)
    with _server(folder):
        _pgbench(folder, "--initialize", "--quiet")
    return folder


def _transact(count: int) -> float:
    """Returns the nanoseconds that they took, without those of connecting."""
    report = _pgbench(_cluster(), "--no-vacuum", "-f", _cluster() / "select.sql", "-c", CLIENTS,
                      "-t", count // CLIENTS)
    check_count("transactions", int(re.search(r"processed: (\d+)", report)[1]), count)
    return count / float(re.search(r"tps = ([\d.]+)", report)[1]) * 1e9


@contextlib.contextmanager
def _start() -> Iterator[tuple[Subject, Callable[[int], float]]]:
    with pinned(), _server(_cluster()) as server:
        _transact(WARM_UP * CLIENTS)
        yield Subject(server.pid, copies.postgres(), "postgresql", ["query__start", "query__done"],
                      Text(0, QUERY), forks=True), _transact


ROW = slowdown.row("pgbench", "pgbench with every query's text", slowdown.Workload(
    _start, "transaction", hits_in_a_unit=2, units=TRANSACTIONS, units_in_kernel=TRANSACTIONS,
    needs=[copies.need_postgresql], batch=CLIENTS))
