"""gdb and bpftrace read the markers that we make. Neither can read one that has a float."""

import re

import harness
import markers
from markers import ask, start_runtime

HITS = [hit for hit in markers.KINDS_HITS if hit[0] != "floats"]
COLLECTED = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]


def parse(output):
    return [(name, tuple(map(int, values.split())))
            for name, values in re.findall(r"^hit (\w+)(.*)$", output, re.MULTILINE)]


def formats(values):
    return "".join(" %ld" if value < 0 else " %lu" for value in values)


class Gdb(harness.Case):
    def gdb(self, provider, hits, *command):
        script = ["set breakpoint pending on"]
        for name, values in dict(hits).items():
            arguments = "".join(f", $_probe_arg{i}" for i in range(len(values)))
            script += [f"break -probe-stap {provider}:{name}", "commands",
                       f'printf "hit {name}{formats(values)}\\n"{arguments}', "continue", "end"]
        (self.dir / "script").write_text("\n".join([*script, "run", ""]))
        done = self.call([harness.need("gdb"), "-nx", "-batch", "-x", "script", "--args", *command])
        self.assertEqual(parse(done.stdout), hits, done.stderr)

    def test_the_header(self):
        self.gdb("kinds", HITS, markers.kinds())

    def test_the_header_with_clang_and_lld(self):
        harness.need("ld.lld")
        self.gdb("kinds", HITS, markers.kinds("-fuse-ld=lld", *COLLECTED, cc="clang"))

    def test_a_provider(self):
        self.gdb("vm", [("none", ()), ("integers", markers.INTEGERS)],
                 markers.runtime(), "load", "types")


class Bpftrace(harness.Case):
    """It reads the first six arguments only."""

    def setUp(self):
        super().setUp()
        harness.need_root("run bpftrace")

    def command(self, path, provider, hits):
        script = ""
        for name, values in dict(hits).items():
            arguments = "".join(f", arg{i}" for i in range(len(values)))
            script += (f'usdt:{path}:{provider}:{name} '
                       f'{{ printf("hit {name}{formats(values)}\\n"{arguments}); }}\n')
        return [harness.need("bpftrace"), "-B", "line", "-e", script]

    def check_header(self, linker, names):
        harness.need(f"ld.{linker}")
        program = harness.readable(markers.kinds(f"-fuse-ld={linker}", *COLLECTED))
        hits = [(name, values[:6]) for name, values in HITS if name in names]
        done = self.call([*self.command(program, "kinds", hits), "-c", program], privileged=True)
        self.assertEqual(sorted(parse(done.stdout)), sorted(hits), done.stderr)

    def test_the_header(self):
        self.check_header("bfd", dict(HITS))

    def test_semaphores_with_lld(self):
        self.check_header("lld", ["lazy", "header"])

    def test_semaphores_with_mold(self):
        self.check_header("mold", ["lazy", "header"])

    def test_a_provider(self):
        process = start_runtime(self, "load")
        hits = [("integers", markers.INTEGERS[:6]), ("call", ())]
        tracer = self.start([*self.command(markers.image_of(process), "vm", hits),
                             "-p", process.pid], privileged=True)

        def has_seen_both():
            ask(process, "types")
            ask(process, "fire 1")
            return tracer.ended() or len(dict(parse(tracer.stdout))) == 2

        # It does not say when it is ready.
        harness.wait_until(has_seen_both, "hits")
        process.close_input()
        tracer.wait()
        self.assertEqual(set(parse(tracer.stdout)), set(hits), tracer.stderr)
