"""Released text keeps its meaning: the commands, probe texts and probe files of release 1.0."""

import collections
import json
import os
import re
import shutil
import time
import unittest
from pathlib import Path

import harness
import machine
import postgresql
import test_workloads
from answers import thrower
from behaviour import OWN_FAILURE, WORKLOADS, Behaviour, need_backend, x86_64_only
from kitchen import Kitchen, counts, get, hits, http_server, latencies, recipes

RELEASED = harness.SOURCE / "tests/data/released-1.0"
COMMANDS = dict(re.findall(r"^\[(.*)\]\n((?:.+\n)+)", (RELEASED / "commands.txt").read_text(),
                           re.M))
PYTHON = "/usr/bin/python3.11"

# What workloads/throw.cc throws.
THROWN = {"St13runtime_error": 7, "5MyErr": 5, "St12out_of_range": 3, "i": 2}


def probe_file(name):
    return harness.readable(RELEASED / f"{name}.probes")


def server():
    return harness.build("released.cc", cc="g++", name="server",
                         flags=["-g", "-O0", f"-I{harness.SOURCE}"])


def texts():
    """Each text, with the hits that it must give."""
    entries = re.findall(r"^([^#\s].*)\n((?:\t.*\n)*)", (RELEASED / "texts.txt").read_text(), re.M)
    return [(text, [(probe, json.loads(fields))
                    for probe, fields in re.findall(r"\t(.*?) (\{.*)", rows)])
            for text, rows in entries]


class Commands(unittest.TestCase):
    def test_each_is_run(self):
        """Here, or by test_cookbook.py for as long as the cookbook has the same command."""
        source = Path(__file__).read_text()
        self.assertGreater(len(COMMANDS), 20)
        self.assertEqual([name for name, command in COMMANDS.items()
                          if f'COMMANDS["{name}"]' not in source
                          and recipes().get(name) != command], [])


class Texts(Behaviour):
    def test_all_in_one_file(self):
        (self.dir / "my app").mkdir()
        for link in ("server", "my app/server"):
            os.symlink(server(), self.dir / link)
        wanted = texts()
        self.assertGreater(len(wanted), 35)
        (self.dir / "all").write_text("".join(f"{text}\n" for text, _ in wanted))
        trace = self.trace(["-f", "all"], ["./server"])
        for index, (text, rows) in enumerate(wanted):
            if self.in_kernel and text.startswith("uprobe:typed") and "ratio" in f"{text}{rows}":
                continue  # the kernel does not read vector registers
            with self.subTest(text):
                self.assertEqual([(hit["probe"], hit["args"]) for hit in trace.select(index=index)],
                                 rows)

    def test_registers_and_addresses(self):
        listing = self.call([harness.need("nm"), server()]).stdout
        address = int(re.search(r"^(\w+) T typed$", listing, re.M)[1], 16)
        fields = machine.pick(x86_64="%edi, %rsi, f32(%xmm0), %x0",
                              aarch64="%w0, %x1, f32(%v0), %rax")
        trace = self.trace([f"uprobe:typed+0({fields})", f"uprobe:server:{address:#x}()",
                            "uprobe:server:PyList_New+*()"], [server()])
        [(narrow, wide, ratio, foreign)] = trace.rows(index=0)
        self.assertEqual((narrow, wide, foreign), (0xffffffff, 4096, None))
        self.assertEqual(ratio, None if self.in_kernel else 1.5)
        self.assertEqual(len(trace.select(index=1)), 1)
        code = self.call([harness.need("objdump"), "--disassemble=PyList_New",
                          "--no-show-raw-insn", server()]).stdout
        self.assertEqual(len(trace.select(index=2)), len(re.findall(r"^ +\w+:\t", code, re.M)))


class Native(Kitchen, harness.Case):
    def setUp(self):
        super().setUp()
        os.symlink(thrower(), self.dir / "throw")

    def test_count(self):
        self.assertEqual(counts(self.serve(COMMANDS["sdt-trace: count"])),
                         {"": 19} | {f'type="{name}"': count for name, count in THROWN.items()})

    def test_time_by_python_function(self):
        """By its own clock, nap() takes longer than all before it, so it is near the top."""
        harness.need(PYTHON)
        (self.dir / "app.py").write_text(
            "import os, time\n"
            "def nap(): time.sleep((time.monotonic() - float(os.environ['BEGUN'])) / 2)\n"
            "before = time.monotonic(); nap(); nap(); print(time.monotonic() - before)\n")
        output = self.serve(COMMANDS["Where does a Python program spend its time?"],
                            BEGUN=str(time.monotonic()))
        nap = latencies(output)[f'function="nap" file="{self.dir}/app.py"']
        self.assertEqual(nap.count, 2)
        self.assertTrue(0 < nap.total < 1.01 * float(output.split()[0]), output)

    def test_the_probe_file(self):
        output = self.serve(f"sdt-trace -f {probe_file('cxx')} -- ./throw")
        thrown = collections.Counter(THROWN)
        for marker, wanted in (("throw", thrown), ("rethrow", {"i": 2}),
                               ("catch", thrown + collections.Counter(i=2))):
            self.assertEqual(collections.Counter(re.findall(rf':{marker} +type="(.*)"', output)),
                             wanted)

    def malloc_sizes(self, *command):
        """As gdb sees them."""
        register = machine.pick(x86_64="$rdi", aarch64="$x0")
        output = self.call([harness.need("gdb"), "-nx", "-batch", "-readnever", "-ex",
                            "catch load libc.so", "-ex", "run", "-ex",
                            f'dprintf *__libc_malloc,"size=%lu\\n",{register}', "-ex", "continue",
                            "--args", *command]).stdout
        return re.findall(r"^size=\d+$", output, re.M)

    def test_the_first_hits(self):
        self.assertEqual([fields for _, fields in hits(self.serve(COMMANDS["sdt-trace: hits"]))],
                         self.malloc_sizes("./throw")[:2])

    def test_a_filter(self):
        large = [size for size in self.malloc_sizes("ls") if int(size[5:]) >= 4096]
        self.assertTrue(large)
        self.assertEqual([fields for _, fields in hits(self.serve(COMMANDS["README: filter"]))],
                         large)

    def test_a_filter_in_a_long_loop(self):
        os.symlink(server(), self.dir / "target")
        self.assertEqual(hits(self.serve(COMMANDS["performance: filter"])),
                         [("test:bench", "arg0=-1")])

    def test_latency(self):
        target = self.start([server(), "wait"])
        target.out.expect("ready\n")
        tracer = self.watch(COMMANDS["sdt-trace: latency"].replace("-p 42", f"-p {target.pid}"))
        target.send("")
        self.assertEqual((target.wait(), tracer.wait()), (0, 0))
        self.assertEqual({key: row.count for key, row in latencies(tracer.stdout).items()},
                         {"id=1": 1, "id=2": 1})

    def test_check(self):
        done = self.cook(COMMANDS["backends: check"])
        self.assertEqual(done.wait(), 0)
        self.assertRegex(done.stdout, r"\Atracefs .*\nperf .*\nptrace +works\njump +works\n\Z")

    @x86_64_only
    def test_functions(self):
        done = self.cook(COMMANDS["sdt-list: functions"])
        self.assertEqual(done.wait(), 0)
        symbols = self.call([harness.need("nm"), "-D", done.argv[-1].split()[-1]]).stdout
        self.assertCountEqual(re.findall(r"^ *0x(\w+) .* (\S+@\S+)$", done.stdout, re.M),
                              re.findall(r"^0*(\w+) \w (mem.py@.*)", symbols, re.M))
        self.serve("sdt-trace -c 'uprobe:memcpy@GLIBC_2.2.5()' 'uprobe:libc.so.6:memcpy@*()' "
                   "'uprobe:libc.so:*.part.*()' -- ./throw")


class Python(Kitchen, harness.Case):
    def setUp(self):
        super().setUp()
        harness.need(PYTHON)
        shutil.copy(WORKLOADS / "py_calls.py", self.dir / "app.py")

    def test_count(self):
        """The three largest, of what a run that prints every hit gives."""
        command = COMMANDS["README: count"]
        every = collections.Counter(
            fields for _, fields in hits(self.serve(command.replace("--count --top 3", ""))))
        rows = counts(self.serve(command))
        self.assertEqual(list(rows.values()), [count for _, count in every.most_common(3)])
        self.assertLessEqual(rows.items(), every.items())

    def test_listings(self):
        notes = self.call([harness.need("readelf"), "-n", PYTHON]).stdout
        names = set(re.findall(r"Name: (\w+)", notes))
        for command, start in ((COMMANDS["README: list"], ""),
                               (COMMANDS["sdt-list: markers"], "gc__")):
            done = self.cook(command)
            self.assertEqual(done.wait(), 0)
            self.assertCountEqual(re.findall(r"^python:(\w+)", done.stdout, re.M),
                                  [name for name in names if name.startswith(start)])

    def test_a_mistake(self):
        done = self.cook(COMMANDS["probes: error"])
        self.assertEqual(done.wait(), OWN_FAILURE)
        self.assertRegex(done.stderr, r"column 23 of the probe text: .*'arg2'\n.*\n {24}\^\n")

    def test_the_probe_file(self):
        rows = self.shipped(probe_file("python"), PYTHON, "app.py")
        self.assertEqual({row["args"]["function"]: row["count"] for row in rows
                          if row["args"].get("file", "").endswith("app.py")},
                         test_workloads.Python.CALLS)
        self.assertIn({"module": "site"}, [row["args"] for row in rows])

    def test_other_spellings(self):
        script = "import gc; gc.disable(); gc.collect(1); gc.collect(1)"
        output = self.serve("sdt-trace -c python:gc__start python:gc-start "
                            "'usdt:python3.*:python:gc__start(arg0) if arg0 == 1' "
                            "'python:function__return(func=str(arg1)) if func == \"<module>\"' "
                            f"-- {PYTHON} -IS -c '{script}'")
        whole = re.findall(r"(\d+)  python:gc__start *$", output, re.M)
        self.assertEqual(whole, whole[:1] * 2)
        self.assertGreaterEqual(counts(output)["arg0=1"], 2)
        self.assertIn('func="<module>"', counts(output))


class Ruby(Kitchen, harness.Case):
    def test_the_probe_file(self):
        script = harness.readable(WORKLOADS / "rb_calls.rb")
        rows = self.shipped(probe_file("ruby"), harness.need("ruby3.1"), "--disable-gems", script,
                            "tp")
        self.assertEqual({row["args"]["method"]: row["count"] for row in rows
                          if row["args"].get("class") == "Shop" and "file" in row["args"]},
                         {"price": 1000, "total": 10, "boom": 3, "open": 1})


class Go(Kitchen, harness.Case):
    def test_methods_and_globals(self):
        target = self.start([http_server()])
        address, client = target.out.line().split()
        tracer = self.watch(
            """sdt-trace 'uprobe:main.(*Server).Serve(main.total, c="net/http.DefaultClient")' """
            f"'uprobe:main.(*).Serve()' -p {target.pid}")
        get(address, "/a", "/b")
        name = "uprobe:main.(*Server).Serve"
        self.assertCountEqual(hits(self.interrupt(tracer)),
                              [(name, f"main.total={n} c={client}") for n in (0, 1)] +
                              [(name, "")] * 2)


class Jvm(Kitchen, harness.Case):
    def test_all(self):
        source = (WORKLOADS / "Gc.java").read_text()
        (self.dir / "App.java").write_text(source.replace("class Gc", "class App"))
        self.call([harness.need("javac"), "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData",
                   "App.java"])
        options = "-XX:+UseSerialGC -XX:-UsePerfData"

        rows = self.shipped(probe_file("jvm"), "java", *options.split(), "App")
        self.assertIn(({"full": 1}, 5), [(row["args"], row["count"]) for row in rows])
        self.assertIn(({"operation": "GenCollectFull"}, 5),
                      [(row["args"], row["count"]) for row in rows])

        output = self.serve("sdt-trace 'usdt:libjvm:hotspot:class__loaded(name=str(arg0, arg1))' "
                            f"-- java {options} -Xlog:class+load:file=log App")
        logged = re.findall(r"\] (\S+) source:", (self.dir / "log").read_text())
        self.assertGreater(len(logged), 100)
        self.assertCountEqual([fields.replace("/", ".") for _, fields in hits(output)],
                              [f'name="{name}"' for name in logged])

        need_backend("tracefs")
        jvm = harness.need("java").resolve().parents[1] / "lib/server/libjvm.so"
        output = self.serve(COMMANDS["backends: tracefs"], privileged=True, JVM=str(jvm),
                            JAVA_TOOL_OPTIONS=options)
        self.assertEqual(hits(output), [("hotspot:gc__begin", "arg0=1")] * 5)


class Postgresql(Kitchen, postgresql.Cluster):
    def test_queries(self):
        """workloads/pg_client.sh sends 36 queries, of which 3 fail."""
        postmaster = self.start_server()
        tracers = (COMMANDS["README: latency"],
                   f"sdt-trace --latency -f {probe_file('postgresql')} -p $POSTMASTER")
        for command in tracers:
            tracer = self.watch(command, POSTMASTER=str(postmaster.pid))
            self.run_client()
            rows = latencies(self.interrupt(tracer))
            self.assertEqual(sorted(row.count for key, row in rows.items() if "sql=" in key),
                             [3, 3, 27])
            self.assertEqual(rows['sql="SELECT 1;"'].count, 27)

        tracer = self.watch("""sdt-trace 'postgresql:query__start(sql=str(arg0)) """
                            f"""if sql ~ "SELECT*"' -p {postmaster.pid}""")
        self.sql("SHOW port", "SELECT 2")
        self.assertEqual(hits(self.interrupt(tracer)),
                         [("postgresql:query__start", 'sql="SELECT 2"')])
        self.stop_server(postmaster)

    def test_sites(self):
        program = postgresql.program("postgres")
        done = self.cook(COMMANDS["sdt-list: sites"].replace("/15/", f"/{program.parts[-3]}/"))
        self.assertEqual(done.wait(), 0)
        notes = self.call([harness.need("readelf"), "-n", program]).stdout
        self.assertEqual(re.findall(r"site 0x(\w+) in CreateCheckPoint", done.stdout),
                         re.findall(r"Name: checkpoint__start\n +Location: 0x0*(\w+)", notes))
