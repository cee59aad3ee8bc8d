"""The commands of docs/cookbook.md as they stand on the page, and the shipped probe files."""

import collections
import errno
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
import unittest
from pathlib import Path

import harness
import postgresql
import procfs
import test_postgresql
import test_workloads
from answers import thrower
from behaviour import WORKLOADS
from kitchen import (UNITS, Kitchen, get, hits, http_server, latencies, recipes, slow_spans,
                     stacked)
from rust import build_rust

PAGE = (harness.SOURCE / "docs" / "cookbook.md").read_text()
RECIPES = recipes()


def recipe(title):
    """Gives a test the command under that heading, or that of a tool in the table."""

    def mark(test):
        def run(self):
            test(self, RECIPES[title])

        recipe.titles = getattr(recipe, "titles", []) + [title]
        return run

    return mark


def spans(text):
    """How many each row of --latency has, by FIELDS."""
    return {fields: row.count for fields, row in latencies(text).items()}


def users():
    """Whether to keep root, for each user that can be tried: `auto` has more choices as root."""
    return (False, True) if harness.IS_ROOT else (False,)


def profile(text):
    """The count, and the total and self seconds, of each row of --calls, by PROBE and FIELDS."""
    time_and_cost = r" +([\d.]+) ([num]?s) +\d+%"
    return {" ".join(key.split()): (int(count), float(total) * UNITS[unit],
                                    float(own) * UNITS[own_unit])
            for count, total, unit, own, own_unit, key in re.findall(
                rf"^ *(\d+){time_and_cost * 2}(?: +[\d.]+ [num]?s){{3}}  (.*)", text, re.M)}


def assert_slow_ones(test, shown, inner):
    """`inner` has a server's own times for all that it did, each taken inside the span."""
    certain = collections.Counter(fields for seconds, fields in inner if seconds >= 0.01)
    test.assertTrue(certain, inner)
    test.assertFalse(certain - collections.Counter(fields for _, fields in shown), shown)
    test.assertGreaterEqual(min(seconds for seconds, _ in shown), 0.01)
    test.assertLess(len(shown), len(inner) / 2)


class Page(unittest.TestCase):
    def test_every_command_is_run(self):
        self.assertEqual(sorted(recipe.titles), sorted(RECIPES))
        self.assertEqual(PAGE.count("```sh") + PAGE.count("| `sdt-trace"), len(RECIPES))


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

    @recipe("Which prepared statements are slow?")
    def test_prepared_statements(self, command):
        (self.dir / "script").write_text(
            "\\set n random(1, 9)\nSELECT :n + 1;\nSELECT :n + 1;\nSELECT pg_sleep(:n / 1000.0);\n")
        server = self.start_server()
        for privileged in users():
            tracer = self.watch(command, privileged=privileged, PGDATA=str(self.cluster))
            self.call([postgresql.program("pgbench"), "-n", "-M", "prepared", "-t", 5,
                       "-f", "script", "-h", self.dir, "-U", "bench", "postgres"],
                      env={"PGOPTIONS": "-c log_statement=all -c log_disconnections=on"})
            output = self.interrupt(tracer)
            log = server.err.expect(r"(?s:.*?) execute (?s:.*?)disconnection:")[0]
            logged = collections.Counter(re.findall(r"LOG:  execute \w+: (.*)", log))
            self.assertEqual(sorted(logged.values()), [5, 10])
            self.assertEqual(spans(output), {f'sql="{sql}"': n for sql, n in logged.items()})
        self.stop_server(server)

    @recipe("dbslower")
    def test_slow_queries(self, command):
        server = self.start_server()
        queries = ["SELECT pg_sleep(0.02)", *["SELECT 1"] * 20, "SELECT pg_sleep(0.03)"]
        for privileged in users():
            tracer = self.watch(command, privileged=privileged, PID=str(server.pid))
            self.sql("SET log_min_duration_statement = 0", *queries)
            logged = [server.err.expect(r"duration: ([\d.]+) ms  statement: (SELECT.*)\n")
                      for _ in queries]
            shown = [(seconds, fields.partition(" → ")[0])
                     for seconds, fields in slow_spans(self.interrupt(tracer))]
            # The log's clock starts a little before the marker, so it vouches only for the sleeps.
            assert_slow_ones(self, shown, [(float(line[1]) / 1000 * ("sleep" in line[2]),
                                            f'sql="{line[2]}"') for line in logged])
        self.stop_server(server)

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


class Redis(Kitchen, harness.Case):
    COMMANDS = ["SET fruit pear", "GET fruit", "GET fruit", "PING", "INCR visits", "MULTI",
                "LPUSH queue a b", "INCR visits", "EXEC", "SORT queue ALPHA", "GET missing"]

    def program(self):
        harness.need("apt-get")
        built = subprocess.run([harness.SOURCE / "scripts/build-redis"], capture_output=True,
                               text=True, timeout=5 * harness.DEADLINE)
        self.assertEqual(built.returncode, 0, built.stderr)
        shutil.copytree(built.stdout.strip(), self.dir / "bin", symlinks=True)
        return self.dir / "bin/redis-server"

    def start_server(self, program):
        server = self.start([program, "--port", 0, "--unixsocket", self.dir / "socket", "--save",
                             "", "--slowlog-log-slower-than", 0])
        server.out.expect("[Rr]eady to accept connections")
        self.connection = socket.socket(socket.AF_UNIX)
        self.addCleanup(self.connection.close)
        self.connection.settimeout(harness.DEADLINE)
        self.connection.connect(str(self.dir / "socket"))
        self.replies = self.connection.makefile("rb")
        self.addCleanup(self.replies.close)
        return str(server.pid)

    def reply(self):
        line = self.replies.readline().decode().strip()
        self.assertIn(line[:1], tuple("+:$*"), line)
        if line[0] == "*":
            return [self.reply() for _ in range(int(line[1:]))]
        if line[0] == "$" and line != "$-1":
            return self.replies.read(int(line[1:]) + 2)[:-2].decode()
        return line[1:]

    def ask(self, *commands):
        """Sends each command once the last is answered, and returns the last answer."""
        for command in commands:
            self.connection.sendall(f"{command}\r\n".encode())
            answer = self.reply()
        return answer

    def traces(self, command, pid, commands):
        """The output for each user. The server's statistics are then those of the commands."""
        for privileged in users():
            self.ask("CONFIG RESETSTAT", "SLOWLOG RESET")
            tracer = self.watch(command, privileged=privileged, PID=pid, REDIS_PID=pid)
            self.ask(*commands)
            procfs.wait_for_sleep(int(pid))
            yield self.interrupt(tracer)

    def statistics(self):
        """The calls of each command, and their microseconds."""
        return {name: (int(calls), int(microseconds)) for name, calls, microseconds in re.findall(
            r"cmdstat_(\w+):calls=(\d+),usec=(\d+)", self.ask("INFO commandstats"))}

    def slow_log(self):
        return [(int(microseconds) / 1e6, words)
                for _, _, microseconds, words, *_ in self.ask("SLOWLOG GET 128")]

    def fill_for_sorts(self):
        """Returns commands, of which one takes a tenth of a second on a fast machine."""
        self.ask("RPUSH short 2 1", "EVAL \"for i = 1, 300000 do redis.call('RPUSH', 'scores', "
                                    "i * 7919 % 300007) end\" 0")
        return [*["SORT short"] * 20, "SORT scores STORE ranking"]

    @recipe("funccount")
    def test_counts(self, command):
        pid = self.start_server(harness.need("redis-server"))
        for output in self.traces(command, pid, ["SET a 1", *["GET a", "LPUSH b 1", "GET c"] * 7]):
            counted = {name: int(count) for count, name in
                       re.findall(r"^ *(\d+)  uprobe:(set|get|lpush)Command\b", output, re.M)}
            self.assertEqual(counted, {name: calls for name, (calls, _) in self.statistics().items()
                                       if name in ("set", "get", "lpush")})
            self.assertEqual(counted["get"], 14)

    @recipe("funclatency")
    def test_histogram(self, command):
        pid = self.start_server(harness.need("redis-server"))
        for output in self.traces(command, pid, ["SET a 1", *["GET a"] * 50]):
            [row] = latencies(output).values()
            calls, microseconds = self.statistics()["get"]
            bars = re.findall(r"^ +\d+ \w+ \.\. +\d+ \w+ +(\d+)", output, re.M)
            self.assertEqual((row.count, sum(map(int, bars))), (calls, calls))
            # The server's clock is around each call, and counts whole microseconds.
            self.assertTrue(0 < row.total <= 1.01 * (microseconds + calls) / 1e6, output)

    @recipe("funcslower")
    def test_slow_calls(self, command):
        pid = self.start_server(harness.need("redis-server"))
        for output in self.traces(command, pid, self.fill_for_sorts()):
            shown = [seconds for seconds, _ in slow_spans(output)]
            logged = [seconds for seconds, words in self.slow_log()
                      if words[0] == "SORT" and seconds > 0.0099]
            self.assertTrue(0 < len(shown) <= len(logged), (output, logged))
            self.assertTrue(0.01 <= min(shown) <= max(shown) <= 1.01 * max(logged), output)

    @recipe("stackcount")
    def test_stacks(self, command):
        pid = self.start_server(harness.need("redis-server"))
        for output in self.traces(command, pid, ["PING"] * 30):
            # The two answers before the trace are counted too.
            written = int(re.search(r"total_writes_processed:(\d+)", self.ask("INFO stats"))[1]) - 2
            [(row, frames)] = stacked(output)
            self.assertEqual((int(row.split()[0]), written), (30, 30))
            path = ["writeToClient", "handleClientsWithPendingWrites", "aeMain", "main"]
            self.assertEqual([name for name in frames if name in path], path)

    @recipe("memleak")
    def test_what_grows(self, command):
        pid = self.start_server(harness.need("redis-server"))
        commands = [*(f"SETRANGE key{i} 99999 x" for i in range(30)), "DEL key0 key1 key2"]
        for output in self.traces(command, pid, commands):
            last_report = re.split(r"^[\d.]+ s to .*", output, flags=re.M)[-1]
            row, frames = stacked(last_report)[0]
            count, size = map(int, row.split()[:2])
            self.assertIn("setrangeCommand", frames)
            self.assertEqual((count, int(self.ask("DBSIZE"))), (27, 27))
            self.assertIn(size / count - int(self.ask("STRLEN key9")), range(1, 20), "a header")
            self.ask("FLUSHALL SYNC")

    @recipe("threadsnoop")
    def test_new_threads(self, command):
        harness.need("redis-server")
        (self.dir / "redis.conf").write_text('port 0\nunixsocket socket\nsave ""\npidfile pid\n'
                                             "jemalloc-bg-thread no\nio-threads 3\n")
        for privileged in users():
            tracer = self.cook(command, privileged=privileged)
            tracer.out.expect("[Rr]eady to accept connections")
            pid = int((self.dir / "pid").read_text())
            threads = len(procfs.threads(pid))
            os.kill(pid, signal.SIGTERM)
            self.assertEqual(tracer.wait(), 0, tracer.stderr)
            started = collections.Counter(fields for _, fields in hits(tracer.stdout))
            self.assertEqual(sum(started.values()), threads - 1)
            self.assertEqual(started['$comm="redis-server" start="IOThreadMain"'], 2)

    @recipe("Which calls were slow, and who made them?")
    def test_slow_commands_with_stacks(self, command):
        pid = self.start_server(self.program())
        for output in self.traces(command, pid, self.fill_for_sorts()):
            shown = slow_spans(output)
            assert_slow_ones(self, shown, [(seconds, 'cmd="{}" key="{}"'.format(*words))
                                           for seconds, words in self.slow_log()
                                           if words[0] == "SORT"])
            self.assertEqual([frames[:2] for _, frames in stacked(output)],
                             [["call", "processCommand"]] * len(shown))

    @recipe("Which functions take the time themselves?")
    def test_self_time(self, command):
        """The script's loop makes no call, so its time is that of the interpreter's own code."""
        pid = self.start_server(self.program())
        script = 'EVAL "local n = 0 for i = 1, 3000000 do n = n + i end" 0'
        for output in self.traces(command, pid, [script] * 3):
            rows = profile(output)
            calls, microseconds = self.statistics()["eval"]
            count, total, own = rows["uprobe:luaV_execute"]
            self.assertEqual((len(rows), count), (20, calls))
            self.assertTrue(0 < own <= total <= 1.01 * microseconds / 1e6, output)
            times = [row[2] for row in rows.values()]
            self.assertEqual(times, sorted(times, reverse=True))

    @recipe("Which redis commands are slow, and on which keys?")
    def test_commands_and_keys(self, command):
        client = [harness.need("redis-cli"), "-s", self.dir / "socket"]
        server = self.start([self.program(), "--port", 0, "--unixsocket", self.dir / "socket",
                             "--save", ""])
        server.out.expect("[Rr]eady to accept connections")
        monitor = self.start([*client, "MONITOR"])
        monitor.out.expect("OK\n")
        for privileged in users():
            tracer = self.watch(command, privileged=privileged, REDIS_PID=str(server.pid))
            self.call(client, input="\n".join(self.COMMANDS))
            output = self.interrupt(tracer)
            self.call([*client, "ECHO", "over"])
            log = monitor.out.expect(r'((?s:.*?))"ECHO" "over"')[1]
            logged = collections.Counter(f"cmd={name} key={key}" for name, key in
                                         re.findall(r'\] ("\w+") ("\w+")', log))
            self.assertEqual(logged['cmd="INCR" key="visits"'], 2)
            self.assertEqual(spans(output), logged)


class Nginx(Kitchen, harness.Case):
    CLIENTS = 40

    def start_server(self):
        """It lets the requests through at 500 a second, so they overlap."""
        paths = "".join(f"{kind}_temp_path {self.dir};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.dir / "index.html").write_text("hello")
        (self.dir / "nginx.conf").write_text(f"""
            daemon off; pid {self.dir}/pid; worker_processes 2; events {{}}
            http {{ {paths} log_format pids $pid; access_log {self.dir}/log pids;
                limit_req_zone all zone=all:1m rate=500r/s; limit_req zone=all burst=100;
                server {{ listen unix:{self.dir}/socket; root {self.dir}; }} }}""")
        server = self.start([harness.need("/usr/sbin/nginx"), "-e", "stderr", "-c",
                             self.dir / "nginx.conf"])
        harness.wait_until(lambda: len(harness.children(server.pid)) == 2, "nginx's workers")
        return server

    @recipe("How long do requests take in an event loop?")
    def test_requests_by_worker(self, command):
        for privileged in users():
            server = self.start_server()
            tracer = self.watch(command, privileged=privileged, NGINX_PID=str(server.pid))
            clients = [socket.socket(socket.AF_UNIX) for _ in range(self.CLIENTS)]
            for client in clients:
                self.addCleanup(client.close)
                client.settimeout(harness.DEADLINE)
                client.connect(str(self.dir / "socket"))
                client.sendall(b"GET /index.html HTTP/1.0\r\n\r\n")
            for client in clients:
                with client, client.makefile("rb") as answer:
                    self.assertIn(b" 200 ", answer.read())
            server.kill(signal.SIGQUIT)
            self.assertEqual((server.wait(), tracer.wait()), (0, 0), tracer.stderr)
            logged = (self.dir / "log").read_text().split()
            (self.dir / "log").unlink()
            self.assertEqual(len(logged), self.CLIENTS)
            self.assertEqual(spans(tracer.stdout),
                             collections.Counter(f"$pid={pid}" for pid in logged))
            self.assertIn(" 0 lost, 0 unmatched", tracer.stderr)


class Commands(Kitchen, harness.Case):
    def system_calls(self, command, name):
        """What strace says of the part of a recipe after its --."""
        self.call([harness.need("strace"), "-o", "calls", "-e", name, "-s", 0,
                   *command.partition(" -- ")[2].split()], status=None)
        return (self.dir / "calls").read_text()

    @recipe("argdist")
    def test_sizes_of_writes(self, command):
        (self.dir / "in").write_bytes(bytes(5 * 4096 + 100))
        sizes = [int(size) for size in
                 re.findall(r"^write\(1, .*, (\d+)\)", self.system_calls(command, "write"), re.M)]
        self.assertEqual(sizes, [4096] * 5 + [100])
        for privileged in users():
            output = self.serve(command, privileged=privileged)
            count, total, least, *_, most = map(
                int, re.search(r"^([ \d]+)uprobe:write +fd=1$", output, re.M)[1].split())
            self.assertEqual((count, total, least, most),
                             (len(sizes), sum(sizes), min(sizes), max(sizes)))

    @recipe("trace")
    def test_opens_that_fail(self, command):
        for name in "ac":
            (self.dir / name).touch()
        failed = re.findall(r'^openat\(AT_FDCWD, ("\w+"), .* = -1 (\w+)',
                            self.system_calls(command, "openat"), re.M)
        self.assertEqual(failed, [('"b"', "ENOENT")])
        for privileged in users():
            process = self.cook(command, privileged=privileged)
            self.assertEqual(process.wait(), 1, "the status of cat")
            self.assertEqual([fields.partition(" (")[0] for _, fields in hits(process.stdout)],
                             [f"path={path} $errno={getattr(errno, code)}" for path, code in failed])

    @recipe("gethostlatency")
    def test_lookups(self, command):
        """It asks for IPv4 alone, which /etc/hosts answers."""
        python = self.start([harness.need("/usr/bin/python3.11"), "-uc", """if True:
            import ctypes, socket, sys, time
            libc = ctypes.CDLL(None)
            print("ready")
            for _ in sys.stdin:
                for lookup, *more in ((socket.getaddrinfo, None, socket.AF_INET),
                                      (libc.gethostbyname,), (libc.gethostbyname2, socket.AF_INET)):
                    before = time.monotonic()
                    assert lookup(b"localhost", *more)
                    print(time.monotonic() - before)"""])
        python.out.expect("ready\n")
        for privileged in users():
            tracer = self.watch(command, privileged=privileged, PID=str(python.pid))
            python.send("")
            outer = [float(python.out.line()) for _ in range(3)]
            shown = slow_spans(self.interrupt(tracer))
            self.assertEqual([fields.split()[0] for _, fields in shown], ['host="localhost"'] * 3)
            for (seconds, _), limit in zip(shown, outer):
                self.assertTrue(0 < seconds <= 1.01 * limit, (shown, outer))

    @recipe("bashreadline")
    def test_typed_lines(self, command):
        for privileged in users():
            history = self.dir / f"history-{privileged}"
            shell = self.start(["/bin/bash", "--norc", "-i"], env={"HISTFILE": str(history)})
            shell.err.expect(r"[$#] $")
            tracer = self.watch(command, privileged=privileged, PID=str(shell.pid))
            shell.send("echo one two\nfor i in 1 2; do :; done\ncd .")
            shell.close_input()
            self.assertEqual((shell.wait(), tracer.wait()), (0, 0), tracer.stderr)
            typed = history.read_text().splitlines()
            self.assertEqual(len(typed), 3)
            self.assertEqual([fields.partition(" (")[0] for _, fields in hits(tracer.stdout)],
                             [f'line="{line}"' for line in typed])

    @recipe("What leaks?")
    def test_leaks(self, command):
        os.symlink(harness.build("answers/leaky.c", flags=["-g"]), self.dir / "server")
        report = self.call([harness.need("valgrind"), "--run-libc-freeres=no",
                            *command.partition(" -- ")[2].split()]).stderr
        in_use = re.search(r"in use at exit: (.* blocks)", report)[1].replace(",", "")
        for privileged in users():
            output = self.serve(command, privileged=privileged)
            self.assertIn(f"\n{in_use} not freed", output)
            row, frames = stacked(output)[0]
            self.assertEqual((row.split()[:2], frames[:2]), (["100", "10000"], ["leaky", "main"]))

    @recipe("Who waits for a lock, and who holds it?")
    def test_locks(self, commands):
        waiters, holders = commands.splitlines()
        for privileged in users():
            for command, *wanted in (waiters, "2", "wait_for_lock"), (holders, "1", "hoard"):
                target = self.start([harness.build("answers/locks.c", flags=["-g", "-pthread"])])
                target.out.expect("ready\n")
                tracer = self.watch(command, privileged=privileged, PID=str(target.pid))
                target.send("")
                lock = target.out.line()
                harness.wait_until(lambda: 2 == sum(
                    f" {lock} " in Path(f"/proc/{tid}/syscall").read_text()
                    for tid in procfs.threads(target.pid)), "two threads at the lock's futex")
                [(row, frames)] = stacked(self.interrupt(tracer))
                self.assertEqual((row.split()[0], frames[1], row.split()[-1]),
                                 (*wanted, f"lock={lock}"))


class Go(Kitchen, harness.Case):
    @recipe("Which paths does a Go server spend its time on?")
    def test_paths(self, command):
        paths = ["/cart?item=1", "/", "/cart?item=2", "/caf%C3%A9/menu", "/cart"]
        server = self.start([http_server()])
        address = server.out.line().split()[0]
        for privileged in users():
            tracer = self.watch(command, privileged=privileged, SERVER_PID=str(server.pid))
            get(address, *paths)  # a short answer is sent only after the handler has returned
            logged = collections.Counter(f'path="{server.out.line()}"' for _ in paths)
            self.assertEqual(logged['path="/cart"'], 3)
            self.assertEqual(spans(self.interrupt(tracer)), logged)


class Tls(Kitchen, harness.Case):
    ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n"

    def answer(self, listener, context, requests):
        with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
            connection.settimeout(harness.DEADLINE)
            requests.append(connection.recv(4096))
            connection.sendall(self.ANSWER)
            connection.recv(1)

    def exchange(self, command, privileged):
        """Returns the hits, and what the server has read."""
        context, requests = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
        context.load_cert_chain(self.dir / "cert", self.dir / "key")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(harness.DEADLINE)
            server = threading.Thread(target=self.answer, args=(listener, context, requests),
                                      daemon=True)
            server.start()
            output = self.serve(command, privileged=privileged, CURL_CA_BUNDLE="cert",
                                SSL_CERT_FILE="cert",
                                URL=f"https://127.0.0.1:{listener.getsockname()[1]}/secret")
            server.join(harness.DEADLINE)
        self.assertRegex(requests[0], rb"^GET /secret (?s:.*)\r\n\r\n$")
        return hits(output), requests[0]

    def setUp(self):
        super().setUp()
        harness.need("/usr/bin/curl")
        self.call([harness.need("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                   "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out",
                   "cert"])

    @recipe("sslsniff")
    def test_the_shipped_file(self, command):
        """Python reads and writes with the functions that end in _ex."""
        python = (f"{command.partition(' -- ')[0]} -- python3.11 -c 'import sys, urllib.request; "
                  "urllib.request.urlopen(sys.argv[1]).read()' \"$URL\"")
        for privileged in users():
            for line, end in (command, ""), (python, "_ex"):
                found, request = self.exchange(line, privileged)
                self.assertEqual(
                    [(probe, fields.partition(" (")[0]) for probe, fields in found],
                    [(f"uprobe:SSL_write{end}", f"data={json.dumps(request.decode())}"),
                     (f"uretprobe:SSL_read{end}", f"data={json.dumps(self.ANSWER.decode())}")])

    @recipe("What goes over TLS?")
    def test_plain_text(self, command):
        for privileged in users():
            for function, shown in (("str(", lambda data: json.dumps(data.decode())),
                                    ("buf(", bytes.hex)):
                found, request = self.exchange(command.replace("str(", function), privileged)
                self.assertEqual([(probe, fields.partition(" (")[0]) for probe, fields in found],
                                 [("uprobe:SSL_write", f"data={shown(request)}"),
                                  ("uretprobe:SSL_read", f"data={shown(self.ANSWER)}")])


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
        count, total, own = profile(output)["python:function__entry → python:function__return "
                                            f'function="nap" file="{self.script}"']
        self.assertEqual(count, 2)
        self.assertTrue(0 < own <= total < 1.01 * float(output.split()[0]), output)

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


class Types(Kitchen, harness.Case):
    def link(self, program):
        os.symlink(program, self.dir / program.name)

    def gdb(self, stops, *command):
        """What gdb prints at each stop, with strings and enums as sdt-trace spells them."""
        (self.dir / "script").write_text("".join(
            f"break {place}\ncommands\nsilent\necho STOP\\n\n{commands}\ncontinue\nend\n"
            for place, commands in stops) + "run\n")
        output = self.call([harness.need("gdb"), "-nx", "-batch", "-x", "script", "--args",
                            *command]).stdout
        return [[(name, value.replace(" = ", "=").removeprefix("shop::Kind::"))
                 for name, value in re.findall(r"^(\S+) = (.*)", stop, re.M)]
                for stop in output.split("STOP\n")[1:]]

    def fields(self, command, privileged):
        output = self.serve(command, privileged=privileged)
        lines = re.findall(r"^ *\d+\.\d{6} +\d+ +\d+  [^ (].*?  +(.*)", output, re.M)
        field = r'([^ =]+)=("[^"]*"|{.*?}|<.*?>|\S+)'
        return [dict(re.findall(field, line)) for line in lines], output

    def check_shop(self, methods, members):
        self.link(harness.build("cookbook/shop.cc", cc="g++", flags=["-g", "-pthread"]))
        symbols = re.findall(r" (_ZN4shop4Cart\S*)(?<!cold)$",
                             self.call([harness.need("nm"), "shop"]).stdout, re.M)
        arguments = "select-frame function main\ndown-silently\ninfo args"
        calls = self.gdb([(f"*'{symbol}'", arguments) for symbol in symbols], "./shop", 2)
        adds = self.gdb([("*'shop::Cart::add(shop::Item const&)'",
                          "print this->owner\nprint it.name\nprint it.kind")], "./shop", 2)
        self.assertEqual((len(calls), len(adds)), (14, 2))
        self.assertIn(("p", "{x=1, y=-2}"), calls[-1])

        def without_addresses(pairs):
            return {name: re.sub(r"^@?0x.*", "an address", value) for name, value in pairs}

        for privileged in users():
            self.assertEqual([without_addresses(hit.items())
                              for hit in self.fields(methods, privileged)[0]],
                             [without_addresses(call) for call in calls])
            self.assertEqual([list(hit.values()) for hit in self.fields(members, privileged)[0]],
                             [[value for _, value in add] for add in adds])

    def check_own_output(self, command, pattern):
        for privileged in users():
            found, output = self.fields(command, privileged)
            said = [match.groupdict() for match in re.finditer(pattern, output, re.M)]
            self.assertTrue(said)
            self.assertEqual(found, said)

    @recipe("What was this function given?")
    def test_parameters(self, commands):
        methods, members, greet, wide, entry = commands.splitlines()
        with self.subTest("shop"):
            self.check_shop(methods, members)
        with self.subTest("greet"):
            self.link(build_rust("cookbook/greet.rs", "-g"))
            self.check_own_output(greet, r"^uprobe:greet who=(?P<who>.*)")
        with self.subTest("wide_strings"):
            self.link(harness.build("cookbook/wide_strings.cc", cc="g++", flags=["-g"]))
            self.check_own_output(wide, r"^uprobe:label wide=(?P<wide>.*) narrow=(?P<narrow>.*)")
        with self.subTest("entry_value"):
            self.link(harness.build("cookbook/entry_value.c", flags=["-Og", "-g"]))
            [stop] = self.gdb([("entry_value.c:5", "print b\nprint c")], "./entry_value")
            b, c = (value for _, value in stop)
            self.assertEqual((b, c), ("3", "2"))
            for privileged in users():
                self.assertEqual(self.fields(entry, privileged)[0], [{"b": b, "c": c}])
