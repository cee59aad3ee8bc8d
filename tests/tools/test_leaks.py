"""--leaks, against the targets' own books and against valgrind."""

import collections
import os
import re
import signal

import answers
import harness
import puppet
from answers import callers, of
from behaviour import MONITORED, OWN_FAILURE, Behaviour, each, only

ALLOCATORS = {
    "glibc": ("gcc", []),
    "static_glibc": ("gcc", ["-static"]),
    "musl": ("musl-gcc", []),
    "static_musl": ("musl-gcc", ["-static"]),
    "jemalloc": ("gcc", ["-ljemalloc"]),
}


def heap(allocator="glibc"):
    cc, flags = ALLOCATORS[allocator]
    return harness.build("answers/heap.c", cc=cc, flags=[
        "-g", "-w", "-fno-builtin", "-pthread", f"-I{puppet.sdt_headers()}", *flags])


def leaky():
    return harness.build("answers/leaky.c", flags=["-g"])


def books(output):
    """{function: (blocks, bytes)}, as the target has printed them."""
    return {name: (int(blocks), int(size))
            for name, blocks, size in re.findall(r"^(by_\w+) (\d+) (\d+)$", output, re.MULTILINE)}


def left_by(rows, pattern="by_"):
    """{function: (blocks, bytes)}, for the innermost such function in each row's stack."""
    left = collections.defaultdict(lambda: (0, 0))
    for row in rows:
        name = next((name for name in callers(row) if re.match(pattern, name or "")), None)
        if name:
            left[name] = (left[name][0] + row["count"], left[name][1] + row["sum"])
    return dict(left)


class Allocators(Behaviour):
    def check(self, program, **options):
        done = answers.run(self, ["--leaks"], [program], **options)
        rows = of(done.records, "outstanding")
        self.assertEqual(left_by(rows), books(done.stdout), done.stderr)
        self.assertFalse([row for row in rows if "unsure" in row], done.stderr)
        self.assertEqual((done.records[-1]["lost"], done.records[-1]["skipped"]), (0, 0))
        return rows

    @only("jump")
    @each(ALLOCATORS.keys())
    def test_each_form_counts_once(self, allocator):
        rows = self.check(heap(allocator))
        names = {name: row["probe"] for row in rows for name in left_by([row])}
        self.assertEqual([names[f"by_{name}"] for name in ("calloc", "growing", "posix_memalign")],
                         ["calloc", "realloc", "posix_memalign"])

    @only("ptrace")
    def test_with_breakpoints(self):
        self.check(heap())

    @only("jump")
    @each({"libstdcxx": [], "jemalloc": ["-ljemalloc"], "static": ["-static"], "O0": ["-O0"]})
    def test_operators(self, flags):
        rows = self.check(harness.build("answers/operators.cc", cc="g++",
                                        flags=["-g", "-w", "-std=c++17", *flags]))
        for row in rows:
            for name in left_by([row]):
                self.assertEqual(row["probe"], "operator new" + "[]" * ("array" in name))
                self.assertEqual(callers(row)[0], name)

    @only("tracefs")
    def test_the_kernel_says_what_it_cannot_see(self):
        """It follows no tail call through the PLT, and reads no memory through entry()."""
        done = answers.run(self, ["--leaks"], [heap()])
        found, wanted = left_by(of(done.records, "outstanding")), books(done.stdout)
        for name in ("by_malloc", "by_growing", "by_thread", "by_parent", "by_child"):
            self.assertEqual(found[name], wanted[name], name)
        self.assertNotEqual(found, wanted)
        self.assertGreater(done.records[-1]["skipped"], 0)
        self.assertIn("no usable", done.stderr)

    @only(*MONITORED)
    def test_attached(self):
        target = self.start([heap(), "serve"])
        target.out.expect("ready\n")
        tracer = self.attach(["--leaks"], target.pid)
        target.send("0")
        target.out.expect("^done\n")
        tracer.kill(signal.SIGINT)
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        self.assertEqual(left_by(of(harness.json_lines(tracer.stdout), "outstanding")),
                         books(target.stdout))
        target.close_input()
        self.assertEqual(target.wait(), 0)


class Defaults(harness.Case):
    def in_use_at_exit(self, command):
        done = self.call([harness.need("valgrind"), "--run-libc-freeres=no",
                          "--run-cxx-freeres=no", "--undef-value-errors=no", *command])
        size, blocks = re.search(r"in use at exit: ([\d,]+) bytes in ([\d,]+) blocks",
                                 done.stderr).groups()
        return int(blocks.replace(",", "")), int(size.replace(",", ""))

    def totals(self, command):
        rows = of(answers.run(self, ["--leaks"], command).records, "outstanding")
        return sum(row["count"] for row in rows), sum(row["sum"] for row in rows)

    def test_a_tight_loop_loses_nothing(self):
        rounds = harness.scaled(200_000)
        rows = of(answers.run(self, ["--leaks"], [leaky(), rounds]).records, "outstanding")
        self.assertEqual(left_by(rows, "leaky|fine"), {"leaky": (rounds // 10, rounds * 10)})
        self.assertEqual(callers(rows[0])[:2], ["leaky", "main"])

    def test_valgrind_agrees(self):
        for command in ([leaky(), 2000], ["ls", "-lR", "/usr/include/linux"]):
            with self.subTest(command[0]):
                self.assertEqual(self.totals(command), self.in_use_at_exit(command))

    def test_text_and_folded(self):
        trace = [harness.tool("sdt-trace"), "--leaks", "--under", "leaky"]
        text = self.call([*trace, "--depth", 1, "--", leaky(), 100]).stdout
        self.assertRegex(text, r"COUNT  BYTES +OLDEST  PROBE +FIELDS\n"
                               r" +10 +1000 +[\d.]+ .?s  malloc\n +leaky at leaky.c:\d+\n"
                               r" +\(cut\)\n1000 bytes in 10 blocks not freed\n")
        folded = self.call([*trace, "--format", "folded", "--", leaky(), 100]).stdout
        self.assertRegex(folded, r"(?m)^_start;.*;main;leaky;malloc 1000$")

    def test_a_terminal_gets_the_largest_rows(self):
        master, slave = os.openpty()
        screen = harness.Stream(os.fdopen(master, "rb", buffering=0))
        self.call([harness.tool("sdt-trace"), "--leaks", "--", heap()], stdout=slave)
        os.close(slave)
        screen.finish()
        self.assertEqual(len(re.findall(r"(?m)^ *\d+ +\d+ +[\d.]+ .?s ", screen.text)), 10)
        self.assertIn("more rows; --top N shows more", screen.text)

    def test_keys_and_samples(self):
        rows = of(answers.run(self, ["--leaks", "--by", "size", "--sample", 10],
                              [leaky(), 20_000]).records, "outstanding")
        self.assertEqual((rows[0]["args"], rows[0]["sample"]), ({"size": 100}, 10))
        self.assertAlmostEqual(rows[0]["count"], 200, delta=60)

    def serve(self, *words):
        target = self.start([heap(), "serve"])
        target.out.expect("ready\n")
        tracer = self.start([harness.tool("sdt-trace"), "--leaks", *words, "-p", target.pid])
        tracer.err.expect("^sdt-trace: tracing")
        return target, tracer

    def test_a_block_that_a_lost_hit_may_have_freed_is_unsure(self):
        for words in (["--json"], []):
            target, tracer = self.serve("--buffer", "64K", *words)
            target.send("0")
            target.out.expect("^done\n")
            tracer.kill(signal.SIGSTOP)
            tracer.wait_for_stop()
            target.send("20000")
            target.out.expect("^done\n")
            tracer.kill(signal.SIGCONT)
            target.close_input()
            self.assertEqual((target.wait(), tracer.wait()), (0, 0))
            if not words:
                self.assertRegex(tracer.stdout, r"OLDEST  UNSURE(?s:.*)UNSURE: a hit that is "
                                                r"missing(?s:.*)this table lacks [\d.]+% of")
                continue
            rows = [row for row in of(harness.json_lines(tracer.stdout), "outstanding")
                    if "by_child" not in callers(row)]
            self.assertTrue(rows)
            for row in rows:
                self.assertEqual(row.get("unsure"), row["count"], row)
                self.assertGreater(row["lost_share"], 0.5)

    def test_each_interval_shows_all_that_is_left(self):
        target, tracer = self.serve("--json", "--interval", "0.02")
        for rounds in (1, 2):
            target.send("0")
            target.out.expect("^done\n")
            wanted = {name: (blocks * rounds, size * rounds)
                      for name, (blocks, size) in books(target.stdout).items()}
            harness.wait_until(lambda: left_by(answers.next_report(tracer)[0]) == wanted,
                               "the blocks")

    def test_a_program_with_no_malloc(self):
        done = self.call([harness.tool("sdt-trace"), "--leaks", "--",
                          harness.build_go("answers/profile.go")], OWN_FAILURE)
        self.assertIn("no target has a malloc", done.stderr)
