"""Probes on any instruction: the program computes what it does untraced, and each instruction has
as many hits as single-stepping counts.
"""

import random
import re
from pathlib import Path

import disassembly
import harness
from behaviour import EVERY, MONITORED, OWN_FAILURE, Behaviour, each, only, x86_64_only
from calls import lossless


def program(*sources, flags=(), cc="gcc"):
    """work() alone: main() and the timer's handler are in a library, which is not probed."""
    driver = harness.build("rounds/driver.c", flags=["-shared", "-fPIC", "-pthread"],
                           name="libdriver.so")
    return harness.build(*sources, flags=[*flags, driver], cc=cc)


def compiled(cc, *flags):
    return lambda: program("rounds/compiled.c", "rounds/throwing.cc", cc=cc,
                           flags=[*flags, "-lstdc++"])


def written(*groups):
    return lambda: program("x86_64/forms.c", "x86_64/forms.S",
                           flags=[f"-DGROUPS={','.join(groups)}"])


FIXED = ("-fno-pie", "-no-pie")

PROGRAMS = {
    "gcc_O0": compiled("gcc", "-O0"),
    "gcc_O2": compiled("gcc", "-fcf-protection"),
    "gcc_O2_fixed": compiled("gcc", *FIXED),
    "clang_O0_fixed": compiled("clang", "-O0", *FIXED),
    "clang_O2": compiled("clang"),
    "zlib": lambda: program("rounds/squeeze.c", flags=["-l:libz.a"]),
    "operands": written("rip_forms", "string_forms", "locked_forms", "sse_forms", "x87_forms"),
    "branches": written("branch_forms", "call_forms"),
    "flags": written("flag_forms", "system_forms"),
    "avx": written("avx_forms"),
    "faults": written("skipped_faults", "retried_faults"),
}

# Where each hit is a trap, zlib in three threads takes seconds.
SMALL = [name for name in PROGRAMS if name != "zlib"]

# What a backend may refuse, as objdump prints it. A kernel steps what it cannot emulate.
MONITOR_REFUSES = r"int3|call +\*-0x8\(%rsp\)"
KERNEL_REFUSES = r"^(lock|[cd]s|notrack|data16|rep\w*|int3|hlt|pushf|syscall|v\w+)\b|,pt "

_steps = {}


@x86_64_only
class Instructions(Behaviour):
    def prepare(self, name):
        if name == "avx" and not {"avx2", "bmi2"} <= set(Path("/proc/cpuinfo").read_text().split()):
            self.skipTest("the processor lacks AVX2 or BMI2")
        self.program = PROGRAMS[name]()
        self.code = disassembly.instructions(self.program)
        if name not in _steps:
            stepped = self.call([harness.build("x86_64/count_steps.c"), self.program, "once"])
            _steps[name] = {int(address): int(count) for address, count
                            in re.findall(r"^step (\d+) (\d+)", stepped.stdout, re.MULTILINE)}
        self.steps = _steps[name]

    def address_of(self, probe):
        """None for a name that nm does not have: the demangled ones."""
        name, _, offset = probe.removeprefix("uprobe:").rpartition("+")
        if not name:
            return int(offset, 16)
        symbol = disassembly.symbols(self.program).get(name)
        return symbol and symbol[0] + int(offset)

    def hits_by_address(self, trace):
        counts = [(self.address_of(row["probe"]), row["args"]["pc"], row["count"])
                  for row in trace.of("count")]
        biases = {pc - address for address, pc, _ in counts if address}
        self.assertEqual(len(biases), 1, "%rip is the instruction that the name stands for")
        bias = biases.pop()
        return {pc - bias: count for _, pc, count in counts}

    def refused(self, trace):
        """Their addresses. Each is named, and is of a kind that the backend cannot run."""
        named = re.findall(r" at (0x\w+) .*[:,] refused: ", trace.stderr)
        addresses = {int(address, 16) for address in named}
        self.assertEqual(len(addresses), trace.sites["refused"])
        excuse = KERNEL_REFUSES if self.in_kernel else MONITOR_REFUSES
        for address in addresses & set(self.code):
            self.assertRegex(self.code[address].text, excuse, hex(address))
        return addresses

    def check(self, places, addresses, scenario):
        probes = [f"uprobe:{self.program}:{place}(pc=%rip)" for place in places]
        trace = self.trace(["-v", "--count", *lossless(self.backend), *probes],
                           [self.program, scenario])
        result, rounds = re.fullmatch(r"result (\w+) rounds (\d+)\n", trace.stdout).groups()
        self.assertEqual(f"result {result} rounds 1\n", self.call([self.program, "once"]).stdout)

        hits = self.hits_by_address(trace)
        wrong = []
        for address in sorted(set(addresses) - self.refused(trace)):
            one = self.code[address]
            wanted = self.steps.get(address, 0) * (1 if one.function == "_start" else int(rounds))
            if hits.get(address, 0) != wanted:
                wrong.append(f"{one.function}+{one.offset}: {one.text}: "
                             f"{hits.get(address, 0)} hits, but it ran {wanted} times")
        self.assertFalse(wrong, "\n".join(["", *wrong[:20]]))
        sites = {int(address, 16) for address in re.findall(r" at (0x\w+) ", trace.stderr)}
        self.assertEqual([self.code[at] for at in (sites & set(self.code)) ^ set(addresses)], [])
        return trace

    @each(list(PROGRAMS))
    def test_every_one(self, name):
        self.prepare(name)
        self.check(["*+*"], self.code, "once")

    @each(SMALL)
    def test_every_one_in_threads_under_signals(self, name):
        self.prepare(name)
        self.check(["*+*"], self.code, "storm")

    @only("jump")
    def test_every_one_of_zlib_in_threads_under_signals(self):
        self.prepare("zlib")
        self.check(["*+*"], self.code, "storm")

    @only(*MONITORED)
    @each(SMALL)
    def test_a_few_in_threads_under_signals(self, name):
        """A jump then displaces neighbours that have no probe."""
        self.prepare(name)
        ran = [address for address, one in sorted(self.code.items())
               if address in self.steps and not re.search(MONITOR_REFUSES, one.text)]
        chosen = random.Random(name).sample(ran, len(ran) // 6)
        trace = self.check(map(hex, chosen), chosen, "storm")
        if self.backend == "jump":
            self.assertGreater(trace.sites["jump"], trace.sites["breakpoint"])


@x86_64_only
class Offsets(Behaviour):
    backends = EVERY

    GENERAL = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split()

    def setUp(self):
        super().setUp()
        self.program = harness.build("x86_64/registers.c", "x86_64/registers.S")
        self.address = disassembly.symbols(self.program)["filled"][0]
        self.offset = disassembly.instructions(self.program)[self.address].offset

    def read(self, place, fields):
        """The trace, and the registers at each pass as the target has them."""
        trace = self.trace([f"uprobe:{self.program}:{place}({', '.join(fields)})"], [self.program])
        names = [*self.GENERAL, "rip", "rflags", "xmm3"]
        passes = [dict(zip(names, map(int, line.split()))) for line in trace.stdout.splitlines()]
        self.assertEqual(len(passes), 2)
        return trace, passes

    def test_whole_registers(self):
        names = [*self.GENERAL, "rip"]
        trace, passes = self.read(f"fill_registers+{self.offset:#x}", [f"%{n}" for n in names])
        self.assertEqual(trace.rows(probe=f"uprobe:fill_registers+{self.offset}"),
                         [tuple(held[name] for name in names) for held in passes])
        self.assert_native(trace, 1)

    def test_parts_of_registers_at_an_address(self):
        trace, passes = self.read(hex(self.address), ["%eax", "%bx", "%ch", "%sil", "i8(%r9b)"])
        self.assertEqual(trace.rows(probe=f"uprobe:{self.address:#x}"),
                         [(r["rax"] % 2**32, r["rbx"] % 2**16, r["rcx"] // 256 % 256,
                           r["rsi"] % 256, (r["r9"] + 128) % 256 - 128) for r in passes])

    def test_flags(self):
        trace, passes = self.read(hex(self.address), ["%rflags"])
        self.assertEqual(trace.values("%rflags"), [held["rflags"] for held in passes])

    def test_a_vector_register_is_right_or_unavailable(self):
        trace, passes = self.read(hex(self.address), ["%xmm3"])
        self.assertEqual(trace.values("%xmm3"),
                         [None if self.in_kernel else r["xmm3"] for r in passes])

    @each(["offset", "address"])
    def test_the_inside_of_an_instruction_is_refused_by(self, kind):
        def name(one, more=0):
            return (f"fill_registers+{one.offset + more}" if kind == "offset" else
                    hex(one.address + more))

        code = disassembly.function(self.program, "fill_registers")
        before, after = [one for one in code if one.address >= self.address][:2]
        process = self.launch([f"uprobe:{self.program}:{name(before, 3)}"], [self.program])
        self.assertEqual(process.wait(), OWN_FAILURE, process.stderr)
        self.assertRegex(process.stderr, rf"inside an instruction.*{re.escape(name(before))}\b"
                                         rf".*{re.escape(name(after))}\b")
