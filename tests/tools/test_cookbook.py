"""The commands of docs/cookbook.md as they stand on the page, and the shipped probe files."""

import collections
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

import harness
import postgresql
import test_postgresql
import test_workloads
from answers import thrower
from behaviour import WORKLOADS
from kitchen import Kitchen, get, hits, http_server, latencies, recipes
from rust import build_rust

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


def spans(text):
    """How many each row of --latency has, by FIELDS."""
    return {fields: row.count for fields, row in latencies(text).items()}


def users():
    """Whether to keep root, for each user that can be tried: `auto` has more choices as root."""
    return (False, True) if harness.IS_ROOT else (False,)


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
                                URL=f"https://127.0.0.1:{listener.getsockname()[1]}/secret")
            server.join(harness.DEADLINE)
        self.assertRegex(requests[0], rb"^GET /secret (?s:.*)\r\n\r\n$")
        return hits(output), requests[0]

    @recipe("What goes over TLS?")
    def test_plain_text(self, command):
        harness.need("/usr/bin/curl")
        self.call([harness.need("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                   "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out",
                   "cert"])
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
