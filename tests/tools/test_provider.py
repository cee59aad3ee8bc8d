"""Markers that libsdtprovider makes while a program runs, and the examples that use it."""

import functools
import re
import resource
import shutil
from pathlib import Path

import harness
import markers
import puppet
from behaviour import Behaviour, each, only
from markers import ask, start_runtime

CALL = "vm:call(n=arg0, name=str(arg1))"
EXAMPLES = harness.SOURCE / "examples"
SALE = "shop:sale(item=str(arg0), count=arg1, price=arg2)"
SALES = [("tea", 1, 1.25), ("bread", 2, 2.5), ("crème", 3, 3.75)]


def calls(first, last):
    return [(n, "main") for n in range(first, last + 1)]


class Traced(Behaviour):
    backends = ("tracefs", "perf", "ptrace", "jump")  # a provider's file is its process's own

    def load(self, process, tracer):
        """The kernel's backends arm a file a little after it is loaded, and then say so."""
        self.assertEqual(ask(process, "load"), 0)
        if self.backend in ("tracefs", "perf"):
            tracer.err.expect("armed late")

    def check_attach(self, process, pid=None):
        tracer = self.attach([CALL], pid or process.pid)
        self.assertEqual(ask(process, "fire 3"), 3)
        trace = self.detach(tracer)
        self.assertEqual(trace.rows(), calls(1, 3))
        self.assertEqual(ask(process, "enabled"), 0)
        return trace

    def test_every_type(self):
        process = start_runtime(self, "load")
        fields = ", ".join(f"arg{i}" for i in range(10))
        tracer = self.attach(["vm:none", "vm:integers", f"vm:all({fields}, arg11)"], process.pid)
        ask(process, "types")
        self.assertEqual(ask(process, "enabled"), 0, "each marker has its own semaphore")
        trace = self.detach(tracer)
        self.assertEqual(trace.rows(), [(), markers.INTEGERS, (*markers.INTEGERS, 0x1234, -2.5)])
        self.assert_native(trace, 3)

    def test_loaded_after_the_attach_and_reloaded(self):
        process = start_runtime(self)
        tracer = self.attach(["--wait", CALL], process.pid)
        for _ in range(3):
            self.load(process, tracer)
            self.assertEqual(ask(process, "fire 2"), 2)
            self.assertEqual(ask(process, "unload"), 0)
            self.assertEqual(ask(process, "fire 2"), 0)
        self.assertEqual(self.detach(tracer).rows(), calls(1, 6))

    @only("ptrace", "jump")
    def test_reloads_do_not_use_up_the_tracers_descriptors(self):
        process = start_runtime(self)
        limit = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (40, 40))
        tracer = self.attach(["--wait", CALL], process.pid, preexec_fn=limit)
        for _ in range(50):
            self.assertEqual([ask(process, command) for command in ("load", "fire 1", "unload")],
                             [0, 1, 0])
        self.assertEqual(self.detach(tracer).rows(), calls(1, 50))

    def test_launched(self):
        process = self.launch([CALL], [markers.runtime()])
        self.load(process, process)
        self.assertEqual(ask(process, "fire 3"), 3)
        self.assertEqual(self.finish(process).rows(), calls(1, 3))

    def test_threads(self):
        process = start_runtime(self, "load")
        tracer = self.attach([CALL], process.pid)
        self.assertEqual(ask(process, "threads 250"), 1000)
        self.assert_same(sorted(self.detach(tracer).rows()), calls(1, 1000))

    def test_a_child_is_followed(self):
        process = start_runtime(self, "load")
        tracer = self.attach([CALL], process.pid)
        child = ask(process, "fork")
        self.assertEqual(ask(process, "fire 3"), 3)
        self.assertEqual(self.detach(tracer).rows(pid=child), calls(1, 3))

    def test_a_daemon_that_has_closed_its_descriptors(self):
        process = start_runtime(self, "load")
        child = ask(process, "fork")
        ask(process, "close")
        self.check_attach(process, child)

    def test_a_second_provider_gets_the_first_ones_descriptor(self):
        process = start_runtime(self, "load", "close", "crowd 2")
        tracer = self.attach([CALL, "crowd:*"], process.pid)
        self.assertEqual((ask(process, "fire 1"), ask(process, "fire-crowd 2")), (1, 2))
        self.assertEqual(self.detach(tracer).rows(), [(1, "main"), (0,), (1,)])

    def test_listed_while_traced_with_no_descriptor(self):
        process = start_runtime(self, "load", "close")
        tracer = self.attach([CALL], process.pid)
        listed = self.call([harness.tool("sdt-list"), "--json", "-m", "vm:*", "-p", process.pid])
        sites = harness.json_lines(listed.stdout)
        self.assertEqual({site["name"]: site["enabled"] for site in sites},
                         {"none": 0, "call": 1, "integers": 0, "all": 0})
        self.assertNotIn("dead", listed.stdout)
        self.detach(tracer)

    @each({"open": [], "closed": ["close"]})
    def test_without_memfd(self, commands):
        process = start_runtime(self, "no-memfd", "load", *commands)
        self.assertEqual(list(self.dir.iterdir()), [], "the file is removed at once")
        self.assertIn(f"{self.dir}/sdt-vm-", self.check_attach(process).hits[0]["file"])

    def test_musl(self):
        program = harness.build("markers/runtime.c", *markers.provider_sources(), cc="musl-gcc",
                                flags=[f"-I{harness.SOURCE}", f"-I{puppet.sdt_headers()}",
                                       "-DWITHOUT_KERNEL_HEADERS"])
        self.check_attach(start_runtime(self, "load", "unload", "load", program=program))

    def test_ten_thousand_markers(self):
        process = start_runtime(self, "crowd 10000")
        # The kernel takes seconds to define or remove that many.
        pattern, wanted = ("m9?99", range(9099, 10000, 100)) if self.in_kernel else \
            ("*", range(10000))
        tracer = self.attach([f"crowd:{pattern}"], process.pid)
        self.assertEqual(ask(process, "fire-crowd 10000"), len(wanted))
        trace = self.detach(tracer)
        self.assert_same([(hit["probe"], hit["args"]["arg0"]) for hit in trace.hits],
                         [(f"crowd:m{i}", i) for i in wanted])
        self.assert_native(trace, len(wanted))
        self.assertEqual(ask(process, "fire-crowd 10000"), 0)


class Examples(Behaviour):
    def check_shop(self, command, **environment):
        shop = self.start(command, env={"LD_LIBRARY_PATH": markers.library().parent, **environment})
        shop.send("")
        shop.out.expect("open\nsold\n")
        tracer = self.attach([SALE], shop.pid)
        shop.send("")
        self.assertEqual(shop.out.line(), "sold, traced")
        shop.close_input()
        self.assertEqual(self.finish(tracer).rows(), SALES)
        self.assertEqual((shop.wait(), shop.stderr), (0, ""))

    def test_lua(self):
        lua, headers = harness.need("lua5.4"), Path("/usr/include/lua5.4")
        if not headers.exists():
            self.skipTest("liblua5.4-dev is not installed")
        module = harness.build(EXAMPLES / "lua/sdt.c", name="sdt.so", flags=[
            "-shared", "-fPIC", f"-isystem{headers}", *markers.STRICT, *markers.with_library()])
        self.check_shop([lua, harness.readable(EXAMPLES / "lua/shop.lua")],
                        LUA_CPATH=f"{module.parent}/?.so")

    def test_python(self):
        folder = shutil.copytree(EXAMPLES / "python", self.dir / "python")
        self.check_shop([harness.need("/usr/bin/python3.11"), "-B", folder / "shop.py"])


class Untraced(harness.Case):
    def test_loads_without_proc(self):
        harness.need_root("hide /proc")
        done = self.call([harness.need("unshare"), "--mount", "sh", "-c",
                          'mount -t tmpfs none /proc && exec "$0" load types', markers.runtime()],
                         privileged=True)
        self.assertEqual((done.stdout, list(self.dir.iterdir())), ("0\n0\n", []))

    def test_readelf_finds_no_fault(self):
        image = markers.image_of(start_runtime(self, "load"))
        report = markers.readelf("--all", "--enable-checks", "--debug-dump=frames", image)
        self.assertRegex(report, r"FUNC .* vm_call\n")
        self.assertEqual([(name, re.findall(r"(\S+)@", arguments))
                          for name, _, _, arguments in markers.notes(image)][:2],
                         [("none", []), ("call", ["-8", "8"])])

    def test_firing_calls_nothing_else(self):
        """So it takes no lock and allocates nothing."""
        code = self.call([harness.need("objdump"), "--disassemble=sdt_marker_fire",
                          markers.library()]).stdout
        self.assertIn("<sdt_marker_fire>:", code)
        self.assertEqual(re.findall(r"\t(?:lock|syscall|svc)\b|<(?!__stack_chk)\w+@plt>", code), [])

    def test_needs_libc_alone(self):
        needed = re.findall(r"NEEDED.*\[(.*)\]", markers.readelf("-d", markers.library()))
        self.assertEqual([name for name in needed if not re.match(r"libdl\.|ld-", name)],
                         ["libc.so.6"])
