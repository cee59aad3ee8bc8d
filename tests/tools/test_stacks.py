"""Stacks through the C API, against the target's own backtrace() and against addr2line."""

import collections
import functools
import os
import types

import answers
import harness
import machine
import puppet
from behaviour import EVERY, KERNEL, MONITORED, Behaviour, each, only, x86_64_only

FLAGS = ["-g", "-fomit-frame-pointer", "-pthread"]
FRAMES_MAX = 1024

Symbol = collections.namedtuple("Symbol", "name offset source line inlined")
Frame = collections.namedtuple("Frame", "pointer address file link_address symbols")


class Hit(collections.namedtuple("Hit", "pid tid id cut frames")):
    @property
    def names(self):
        return [symbol.name for frame in self.frames for symbol in frame.symbols]

    @property
    def callers(self):
        return [frame.address for frame in self.frames[1:]]


def target(*flags, **options):
    return harness.build("stacks/main.c", flags=[*FLAGS, *flags], **options)


def plugins():
    def build(name, room):
        flags = [*FLAGS, "-shared", "-fPIC", f"-DINNER={name}_inner", f"-DROOM={room}"]
        return harness.readable(harness.build("stacks/plugin.c", flags=flags, name=f"{name}.so"))

    return {"FIRST": build("first", 256), "SECOND": build("second", 512)}


@functools.cache
def host():
    return harness.readable(harness.BUILD / "tests" / "api" / "stacks_host")


def parse(text):
    run = types.SimpleNamespace(hits=[], truths={}, jumps=[])
    for kind, *words in (line.split("\t") for line in text.splitlines()):
        if kind == "truth":
            run.truths[int(words[0])] = [int(word, 16) for word in words[1:]]
        elif kind == "site":
            run.jumps.append(words == ["1"])
        elif kind == "hit":
            run.hits.append(Hit(*map(int, words), []))
        elif kind == "frame":
            run.hits[-1].frames.append(Frame(words[0], int(words[1]), words[2], int(words[3]), []))
        elif kind == "symbol":
            run.hits[-1].frames[-1].symbols.append(
                Symbol(words[0], int(words[1]), words[2], int(words[3]), words[4] == "1"))
    return run


class Stacks(Behaviour):
    def host(self, *words, env=None, status=0):
        env = {"BACKEND": self.backend, "LD_LIBRARY_PATH": harness.prefix() / "lib", **(env or {})}
        return self.call([host(), *words], env=env, status=status,
                         privileged=self.in_kernel).stdout

    def profile(self, scenario, *options, program=None, probe="test:here", **more):
        run = parse(self.host(*options, probe, "--", program or target(), scenario, **more))
        if probe == "test:here":
            self.assertEqual(set(run.jumps), {self.backend == "jump"})
        return run

    def assert_true_to_backtrace(self, run, count):
        self.assertEqual(len(run.hits), count)
        for hit in run.hits:
            self.assertEqual(hit.callers, run.truths[hit.id], hit.names)
            self.assertFalse(hit.cut, hit.names)

    def assert_in_order(self, wanted, names):
        self.assertEqual([name for name in names if name in wanted], wanted, names)

    @each({"pie": [], "fixed": ["-no-pie"], "static": ["-static"], "unoptimised": ["-O0"],
           "protected": [machine.PROTECTED]})
    def test_frames_of_many_shapes(self, flags):
        run = self.profile("shapes", program=target(*flags))
        self.assert_true_to_backtrace(run, 3)
        first, again, last = run.hits
        self.assert_in_order(["report", "compare", "realigned", "shapes", "main", "_start"],
                             first.names)
        self.assertEqual(last.names[:4], ["report", "leave", "ends_in_call", "shapes"])
        self.assertEqual(first.frames, again.frames, "equal frames are one pointer")

    @only(*MONITORED)
    def test_the_caller_of_a_function_without_an_unwind_table(self):
        program = harness.build("slow_spans.c", flags=["-fno-asynchronous-unwind-tables",
                                                       "-fno-unwind-tables", "-pthread"])
        tracer = self.launch(["--stack", "uprobe:call_again() if arg0 == 20",
                              "uretprobe:call_again() if retval == 20"], [program, "calls"])
        tracer.send("go")
        self.assertEqual([[frame["symbol"] for frame in hit["stack"][:2]]
                          for hit in self.finish(tracer).hits], [["call_again", "calls"]] * 2)

    @only("jump")
    @each({f"{cc}_{level}": (cc, f"-{level}") for cc in ("gcc", "clang") for level in ("O2", "Os")})
    def test_code_gives_the_frames_that_tables_do(self, build):
        cc, level = build
        flags = [level, "-g0", "-w", "-fomit-frame-pointer"]
        if cc == "clang":
            flags.append("-Dnoipa=noinline")
        bare = target(*flags, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", cc=cc)
        for scenario, probe in (("shapes", "test:here"), ("instructions", "uprobe:subject+*")):
            wanted, found = ([(hit.names, hit.cut)
                              for hit in self.profile(scenario, program=program, probe=probe).hits]
                             for program in (target(*flags, cc=cc), bare))
            self.assertIn("main", wanted[0][0])
            if cc == "gcc" and scenario == "shapes" and harness.MACHINE == "x86_64":
                # It realigns the stack before it makes the frame, so the caller's is out of reach.
                wanted[:2] = [(names[:names.index("shapes") + 1], True) for names, _ in wanted[:2]]
            if cc == "clang" and scenario == "shapes" and harness.MACHINE == "aarch64":
                # Without tables, a function that never returns does not save its return address.
                wanted[2] = (["report", "leave", "ends_in_call"], True)
            self.assertEqual(found, wanted)

    @only("jump")
    @each({"dynamic": [], "static": ["-static"]})
    def test_frames_inside_musl(self, flags):
        program = harness.build("stacks/through_libc.c", cc="musl-gcc",
                                flags=["-fno-builtin", f"-I{puppet.sdt_headers()}", *flags])
        records = answers.run(self, ["--leaks"], [program]).records
        ways = set()
        for row in answers.of(records, "outstanding"):
            names = answers.callers(row)
            if "main" in names:
                ways.add(names[names.index("main") - 1])
            self.assertTrue(all(frame["file"] for frame in row["stack"]), row)
        self.assertEqual(ways, {"by_strdup", "by_fopen", "by_getline", "by_asprintf", "by_opendir"})

    def test_lines_and_inlined_calls_agree_with_addr2line(self):
        run = self.profile("shapes")
        self.assertEqual(run.hits[0].names[1:4], ["inner_inline", "outer_inline", "compare"])
        symbols = self.call([harness.need("nm"), "--defined-only", target()]).stdout.splitlines()
        starts = {words[2]: int(words[0], 16) for words in map(str.split, symbols)}
        frames = [(frame, frame.link_address - (index > 0)) for hit in run.hits[1:]
                  for index, frame in enumerate(hit.frames[:-1]) if frame.file == str(target())]
        self.assertGreater(len(frames), 8)
        for frame, address in frames:
            lines = self.call([harness.need("addr2line"), "-fie", target(), hex(address)]).stdout
            lines = [line.split(" (discriminator")[0] for line in lines.splitlines()]
            self.assertEqual([(s.name, f"{s.source}:{s.line}") for s in frame.symbols],
                             list(zip(lines[::2], lines[1::2])))
            *inlined, function = frame.symbols
            self.assertEqual([s.inlined for s in frame.symbols], [True] * len(inlined) + [False])
            self.assertEqual(function.offset, frame.link_address - starts[function.name])

    def test_a_stripped_program_has_addresses(self):
        run = self.profile("shapes", program=target("-s"))
        self.assert_true_to_backtrace(run, 3)
        self.assertEqual(run.hits[0].frames[0].symbols, [Symbol("", 0, "", 0, False)])

    def test_debug_frame_serves_where_there_is_no_eh_frame(self):
        run = self.profile("deep", program=target("-fno-asynchronous-unwind-tables"))
        self.assertEqual(run.hits[0].names[:503], ["fire", *["recurse"] * 501, "deep"])

    @each({"every_instruction": "uprobe:subject+*", "entry": "uprobe:subject()",
           "return": "uretprobe:subject"})
    def test_function_probes(self, probe):
        hits = self.profile("instructions", probe=probe).hits
        self.assertGreaterEqual(len(hits), 10 if "*" in probe else 1)
        for hit in hits:
            self.assertEqual([frame.symbols[-1].name for frame in hit.frames[:4]],
                             ["subject", "keeps_frame_pointer", "instructions", "main"])
            self.assertFalse(hit.cut)

    @only(*EVERY)
    def test_threads(self):
        self.assert_true_to_backtrace(self.profile("threads"), 320)

    @only(*EVERY)
    def test_signal_handlers_and_the_vdso(self):
        run = self.profile("signals", "-c")
        self.assert_in_order(["handler", "[signal]", "signals", "__libc_start_main"],
                             run.hits[0].names)
        if harness.MACHINE == "aarch64":  # whose vDSO has no unwind tables, so backtrace() ends
            self.assertEqual(run.hits[2].callers[:3], run.truths[3])
            self.assertIn("signals", run.hits[2].names)
            self.assert_true_to_backtrace(types.SimpleNamespace(hits=run.hits[:2],
                                                                truths=run.truths), 2)
        else:
            self.assert_true_to_backtrace(run, 3)
        interrupted = run.hits[1].frames[3].symbols[-1]
        self.assertEqual((interrupted.name, interrupted.offset), ("store", 0))
        self.assertEqual(run.hits[2].frames[3].file, "[vdso]")

    def test_signal_handlers_in_musl(self):
        program = target("-idirafter", "/usr/include", "-idirafter",
                         f"/usr/include/{os.uname().machine}-linux-gnu", cc="musl-gcc")
        self.assert_in_order(["report", "handler", "store", "signals", "main"],
                             self.profile("signals", program=program).hits[1].names)

    def test_an_alternate_stack_ends_at_the_interrupted_frame(self):
        """On aarch64 that frame's caller is known too, from the link register."""
        count, last = machine.pick(x86_64=(3, "store"), aarch64=(4, "alternate"))
        run = self.profile("alternate")
        self.assertEqual(len(run.hits), 2)
        for hit in run.hits:
            self.assertEqual((hit.callers, hit.cut), (run.truths[hit.id][:count], True))
            self.assertEqual(hit.names[-1], last)

    def test_a_thread_that_runs_coroutines(self):
        hits = self.profile("coroutine").hits
        self.assertEqual([hit.names[1] for hit in hits],
                         ["switch_stacks", "spacious", "spacious"] * 2)
        self.assertEqual([hit.cut for hit in hits[::3]], [False] * 2)
        # The kernel stops at the pages of the large frame that were never touched, and says so.
        for on_own in hits[1::3]:
            if not (self.in_kernel and on_own.cut):
                self.assertEqual((on_own.names[2], on_own.cut), ("switch_stacks", False))
        for on_other in hits[2::3]:
            if not (self.in_kernel and on_other.cut):
                self.assertEqual(len(on_other.frames), 3)

    @only("tracefs")
    def test_auto_prefers_jumps_for_that_reason(self):
        text = self.host("test:here", "--", target(), "after_exec", env={"BACKEND": "auto"})
        self.assertEqual(set(parse(text).jumps), {True})

    @only(*EVERY)
    def test_deep_recursion_is_cut(self):
        whole, cut = self.profile("deep").hits
        self.assertEqual((whole.names.count("recurse"), whole.cut), (501, False))
        self.assertEqual((cut.names, cut.cut), (["fire"] + ["recurse"] * (FRAMES_MAX - 1), True))

    def test_a_small_copy_is_cut(self):
        for hit in self.profile("deep", "-s", 1024).hits:
            self.assertEqual((set(hit.names[1:]), hit.cut), ({"recurse"}, True))
            self.assertAlmostEqual(len(hit.frames), 1024 // 16, delta=2)

    @only("ptrace", "jump")
    def test_a_copy_that_no_ring_holds_is_refused(self):
        text = self.host("-s", 1 << 16, "-b", 1 << 16, "test:here", "--", target(), "deep",
                         status=1)
        self.assertIn("use a larger buffer or a smaller stack", text)

    @only(*EVERY)
    def test_libraries_that_take_turns_at_one_address(self):
        run = self.profile("plugins", env=plugins())
        self.assert_true_to_backtrace(run, 20)
        self.assertEqual([hit.names[1] for hit in run.hits], ["first_inner", "second_inner"] * 10)
        self.assertEqual(run.hits[-1].callers[0], run.hits[-2].callers[0])

    def test_libraries_that_are_deleted_or_overwritten(self):
        run = self.profile("spoiled", "-l", env=plugins())
        self.assert_true_to_backtrace(run, 2)
        self.assertEqual([hit.names[1] for hit in run.hits], ["first_inner", ""])

    @only(*EVERY)
    def test_fork_vfork_and_exec(self):
        # A second name: its frames tell the programs apart, and a kernel has armed it already.
        first, second = target("-no-pie"), harness.scratch() / "second"
        os.link(first, second)
        run = self.profile("family", program=first, env={"NEXT": second})
        self.assert_true_to_backtrace(run, 4)
        self.assertEqual([(hit.frames[1].file, hit.names[1]) for hit in run.hits],
                         [(str(first), "family")] * 3 + [(str(second), "after_exec")])
        self.assertEqual(len({hit.pid for hit in run.hits}), 3)

    @only(*KERNEL)
    def test_all_processes_even_those_that_are_gone(self):
        program = target()
        run = self.profile("family", "-a", probe=f"usdt:{program}:test:here", env={"NEXT": program})
        self.assert_true_to_backtrace(run, 4)

    @only(*EVERY)
    def test_attach(self):
        process = self.start([target(), "attached"])
        process.out.expect("ready\n")
        text = self.host("-l", "test:here", process.pid)
        self.assertEqual(process.wait(), 0)
        self.assert_true_to_backtrace(parse(process.stdout + text), 1)

    def test_cxx_names_under_the_loader(self):
        library = harness.build("stacks/names.cc", flags=[*FLAGS, "-shared", "-fPIC"], cc="g++")
        program = target("-Wl,--no-as-needed", library)
        hit = self.profile("after_exec", program=program).hits[0]
        self.assertEqual(hit.names[:3], ["shop::Cart::add(long) const",
                                         "shop::Cart::add_one() const",
                                         "void shop::fill<shop::Cart>(shop::Cart const&)"])
        self.assertIn("/ld-", hit.frames[-1].file)
        self.assertFalse(hit.cut)

    def check_generated(self, hits):
        self.assertEqual([hit.names[:3] for hit in hits],
                         [["fire", name, "generated"] for name in ("script 0", "script 1", "")])
        self.assertEqual({(hit.frames[1].file, hit.cut) for hit in hits}, {("", False)})
        self.assertEqual(hits[1].frames[1].symbols[0].offset, machine.pick(x86_64=10, aarch64=16))

    def test_generated_code_has_the_names_of_its_perf_map(self):
        self.check_generated(self.profile("generated", "-l").hits)

    def test_a_perf_map_in_a_container(self):
        unshare = [harness.need("unshare"), "--map-root-user", "--mount", "--pid", "--fork"]
        if self.start([*unshare, "true"]).wait():
            self.skipTest("user namespaces are not allowed")
        script = 'exec 3<"$0" && mount -t tmpfs none /tmp && exec /proc/self/fd/3 generated'
        text = self.host("-l", f"usdt:{target()}:test:here", "--", *unshare, "sh", "-c", script,
                         target())
        self.check_generated(parse(text).hits)

    def test_garbage(self):
        hits = self.profile("garbage").hits
        self.assertEqual([(hit.id, hit.names[0]) for hit in hits], list(enumerate(["fire"] * 300)))
        self.assertGreater(max(len(hit.frames) for hit in hits), 4)

    @x86_64_only
    def test_with_the_direction_flag_set(self):
        run = self.profile("backwards")
        self.assertEqual((run.hits[1].callers, run.hits[1].cut), (run.truths[0][1:], False))
