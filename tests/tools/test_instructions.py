"""Probes on any instruction: the program computes what it does untraced, and each instruction has
as many hits as single-stepping counts.
"""

import random
import re

import disassembly
import harness
import machine
from behaviour import EVERY, MONITORED, OWN_FAILURE, Behaviour, each, only
from calls import lossless, unmoved
from machine import pick

# Under emulation, signals at the usual pace would leave no time for the work.
PACE = ["-DPAUSE_NS=300000"] if harness.EMULATED else []


def program(*sources, flags=(), cc="gcc"):
    """work() alone: main() and the timer's handler are in a library, which is not probed."""
    driver = harness.build("rounds/driver.c", flags=["-shared", "-fPIC", "-pthread", *PACE],
                           name="libdriver.so")
    return harness.build(*sources, flags=[*flags, driver], cc=cc)


def compiled(cc, *flags):
    return lambda: program("rounds/compiled.c", "rounds/throwing.cc", cc=cc,
                           flags=[*flags, "-lstdc++"])


def written(*groups, needs=(), flags=()):
    def build():
        machine.need(*needs)
        return program("assembly/forms.c", machine.own("forms.S"),
                       flags=[f"-DGROUPS={','.join(groups)}", "-Wl,--gc-sections", *flags])

    return build


FIXED = ("-fno-pie", "-no-pie")

PROGRAMS = {
    "gcc_O0": compiled("gcc", "-O0"),
    "gcc_O2": compiled("gcc", machine.PROTECTED),
    "gcc_O2_fixed": compiled("gcc", *FIXED),
    "clang_O0_fixed": compiled("clang", "-O0", *FIXED),
    "clang_O2": compiled("clang"),
    "zlib": lambda: program("rounds/squeeze.c", flags=["-l:libz.a"]),
    "branches": written("branch_forms", "call_forms"),
    "flags": written("flag_forms", "system_forms"),
    "faults": written("skipped_faults", "retried_faults"),
} | pick(
    x86_64={
        "operands": written("rip_forms", "string_forms", "locked_forms", "sse_forms", "x87_forms"),
        "avx": written("avx_forms", needs=["avx2", "bmi2"]),
    },
    aarch64={
        "operands": written("address_forms", "literal_forms", "memory_forms", "live_forms",
                            "vector_forms", "exclusive_forms"),
        "atomics": written("atomic_forms", needs=["atomics", "lrcpc"]),
        "sve": written("sve_forms", needs=["sve"]),
        "signed": written("signed_forms", needs=["paca"]),
        "guarded": written("landing_forms", "branch_forms", "call_forms", "signed_forms",
                           needs=["bti", "paca"], flags=machine.BTI_GUARDED),
    })

# Where each hit is a trap, zlib in three threads takes seconds.
SMALL = [name for name in PROGRAMS if name != "zlib"]

# perf takes a tenth of a second to remove each site: a program, and the functions that it gets.
FEW_FUNCTIONS = {
    "compiled": ["gcc_O2", "by_switch", "recurse", "leap"],
    "calls": ["branches", "call_forms", "return_address"],
    "faults": ["faults", "skipped_faults"],
} | pick(x86_64={}, aarch64={"branches": ["branches", "branch_forms"],
                             "addresses": ["operands", "address_forms", "exclusive_forms"]})

# What a backend may refuse, as objdump prints it. A kernel steps what it cannot emulate.
MONITOR_REFUSES = pick(x86_64=r"int3|call +\*-0x8\(%rsp\)", aarch64=r"^brk|^blra\w+\t.*x30")
KERNEL_REFUSES = pick(
    x86_64=r"^(lock|[cd]s|notrack|data16|rep\w*|int3|hlt|pushf|syscall|v\w+)\b|,pt ",
    aarch64=r"^(lda?x[rp]\w?|casp\w*|svc|udf|msr|bl?ra[ab]z?|reta[ab]|auti[ab]sp|yield|sev)\b"
            r"|^csdb|^blr\tx30|^(ldr|ldrsw|prfm)\t\w+, \w+ <")

# The functions with a size that run once, and not in each round.
START = {"_start", "call_weak_fn"}

_steps = {}


class Instructions(Behaviour):
    def prepare(self, name, build=None):
        self.program = (build or PROGRAMS[name])()
        self.code = disassembly.instructions(self.program)
        self.exclusive = disassembly.exclusive(self.program)
        if name not in _steps:
            stepped = self.call([harness.build("assembly/count_steps.c"), self.program, "once"])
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
        self.assertEqual(len(biases), 1, "the pc is the instruction that the name stands for")
        bias = biases.pop()
        return {pc - bias: count for _, pc, count in counts}

    def refused(self, trace):
        """Their addresses. Each is named, and is of a kind that the backend cannot run."""
        addresses = set(trace.refusals)
        self.assertEqual(len(addresses), trace.sites["refused"])
        excuse = KERNEL_REFUSES if self.in_kernel else MONITOR_REFUSES
        for address in addresses & set(self.code) - self.exclusive:
            self.assertRegex(self.code[address].text, excuse, trace.refusals[address])
        return addresses

    def check(self, places, addresses, scenario):
        probes = [f"uprobe:{self.program}:{place}(pc={machine.PC})" for place in places]
        trace = self.trace(["-v", "--count", *lossless(self.backend), *probes],
                           [self.program, scenario], wrapper=unmoved(self.backend))
        result, rounds = re.fullmatch(r"result (\w+) rounds (\d+)\n", trace.stdout).groups()
        self.assertEqual(f"result {result} rounds 1\n", self.call([self.program, "once"]).stdout)

        for address in self.exclusive & set(addresses):
            self.assertIn("exclusive", trace.refusals.get(address, ""), self.code[address])

        hits = self.hits_by_address(trace)
        wrong = []
        for address in sorted(set(addresses) - self.refused(trace)):
            one = self.code[address]
            wanted = self.steps.get(address, 0) * (1 if one.function in START else int(rounds))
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

    @only("perf")
    @each(FEW_FUNCTIONS)
    def test_every_one_of_some_functions_in_threads_under_signals(self, case):
        name, *functions = case
        self.prepare(name)
        self.check([f"{function}+*" for function in functions],
                   [address for address, one in self.code.items()
                    if one.function.removesuffix(".cold") in functions],
                   "storm")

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
               if address in self.steps.keys() - self.exclusive
               and not re.search(MONITOR_REFUSES, one.text)]
        chosen = random.Random(name).sample(ran, len(ran) // 6)
        trace = self.check(map(hex, chosen), chosen, "storm")
        if self.backend == "jump":
            self.assertGreater(trace.sites["jump"], trace.sites["breakpoint"])

    @only("jump")
    @each({"gcc_O1": ("gcc", "-O1"), "gcc_Os": ("gcc", "-Os"), "clang_Os": ("clang", "-Os")})
    def test_every_return_is_a_jump_in(self, case):
        """At these levels no padding follows a return, and branches lead straight to it."""
        self.prepare(" ".join(case), compiled(*case))
        chosen = [address for address, one in self.code.items()
                  if re.match(r"ret", one.text) and one.offset]
        self.assert_native(self.check(map(hex, chosen), chosen, "storm"))


class Offsets(Behaviour):
    backends = EVERY

    GENERAL = pick(
        x86_64="%rax %rcx %rdx %rbx %rsp %rbp %rsi %rdi".split() + [f"%r{n}" for n in range(8, 16)],
        aarch64=[*(f"%x{n}" for n in range(31)), "%sp"])

    # field: (its register, the lowest bit, how many bits)
    PARTS = pick(
        x86_64={"%eax": ("%rax", 0, 32), "%bx": ("%rbx", 0, 16), "%ch": ("%rcx", 8, 8),
                "%sil": ("%rsi", 0, 8), "i8(%r9b)": ("%r9", 0, 8)},
        aarch64={"%w0": ("%x0", 0, 32), "u16(%x16)": ("%x16", 0, 16), "%wsp": ("%sp", 0, 32),
                 "%fp": ("%x29", 0, 64), "%lr": ("%x30", 0, 64), "i8(%w9)": ("%x9", 0, 8)})

    def setUp(self):
        super().setUp()
        self.program = harness.build("assembly/registers.c", machine.own("registers.S"))
        self.address = disassembly.symbols(self.program)["filled"][0]
        self.offset = disassembly.instructions(self.program)[self.address].offset

    def read(self, place, fields):
        """The trace, and the registers at each pass as the target has them."""
        trace = self.trace([f"uprobe:{self.program}:{place}({', '.join(fields)})"], [self.program])
        names = [*self.GENERAL, machine.PC, machine.FLAGS, machine.vector(3)]
        passes = [dict(zip(names, map(int, line.split()))) for line in trace.stdout.splitlines()]
        self.assertEqual(len(passes), 2)
        return trace, passes

    def test_whole_registers(self):
        """Half of them at a time, as a probe has at most 32 fields."""
        for names in (self.GENERAL[::2], [*self.GENERAL[1::2], machine.PC]):
            trace, passes = self.read(f"fill_registers+{self.offset:#x}", names)
            self.assertEqual(trace.rows(probe=f"uprobe:fill_registers+{self.offset}"),
                             [tuple(held[name] for name in names) for held in passes])
            self.assert_native(trace, 1)

    def test_parts_of_registers_at_an_address(self):
        def part(held, field):
            register, lowest, bits = self.PARTS[field]
            half = 2**(bits - 1) if field.startswith("i") else 0
            return ((held[register] >> lowest) + half) % 2**bits - half

        trace, passes = self.read(hex(self.address), self.PARTS)
        self.assertEqual(trace.rows(probe=f"uprobe:{self.address:#x}"),
                         [tuple(part(held, field) for field in self.PARTS) for held in passes])

    def test_flags(self):
        """The samples of perf have none on aarch64."""
        is_missing = (harness.MACHINE, self.backend) == ("aarch64", "perf")
        trace, passes = self.read(hex(self.address), [machine.FLAGS])
        self.assertEqual(trace.values(machine.FLAGS),
                         [None if is_missing else held[machine.FLAGS] for held in passes])

    def test_a_vector_register_is_right_or_unavailable(self):
        name = machine.vector(3)
        trace, passes = self.read(hex(self.address), [name])
        self.assertEqual(trace.values(name),
                         [None if self.in_kernel else held[name] for held in passes])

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
