"""Members, elements, strings and arithmetic, against what the targets' compilers make of them."""

import collections
import json

import harness
from behaviour import BACKENDS, MONITORED, OWN_FAILURE, Behaviour, each, only
from rust import build_rust

MEMBERS = harness.TARGETS / "members"
FIELDS_AT_ONCE = 20

C_BUILDS = {
    "gcc_O2": ("gcc", "-O2"),
    "gcc_dwarf4": ("gcc", "-O0", "-gdwarf-4", "-gz"),
    "clang_O2": ("clang", "-O2"),
}

CXX_BUILDS = {
    "gcc": ("g++", "-O2"),
    "gcc_old_strings": ("g++", "-O0", "-D_GLIBCXX_USE_CXX11_ABI=0"),
    "clang": ("clang++", "-O0"),
    "clang_libcxx": ("clang++", "-O1", "-stdlib=libc++"),
}

once = only(*[name for name in BACKENDS if name in MONITORED][-1:])


def build_c(cc, *flags):
    return harness.build(MEMBERS / "server.c", cc=cc,
                         flags=["-g", "-w", *flags, MEMBERS / "session.c", MEMBERS / "twin.c"])


def build_cxx(cc, *flags):
    return harness.build(MEMBERS / "shapes.cc", cc=cc, flags=["-g", "-w", "-std=c++17", *flags])


def expectations(output):
    """{probe: {field: value}}, from the lines that members/expect.h describes."""
    wanted = collections.defaultdict(dict)
    for line in output.splitlines():
        probe, field, value = line.split("\t")
        wanted[probe][field] = json.loads(value)
    return wanted


def in_file(probe, program):
    return probe.replace(":", f":{program}:", 1) if "probe:" in probe else probe


class Values(Behaviour):
    def check(self, program, at_least):
        """Runs it once to learn the fields, and then again under a probe for each batch of them."""
        batches = [(probe, list(fields)[start:start + FIELDS_AT_ONCE])
                   for probe, fields in expectations(self.call([program]).stdout).items()
                   for start in range(0, len(fields), FIELDS_AT_ONCE)]
        trace = self.trace([in_file(probe, program) +
                            f"({', '.join(f'f{i}={text}' for i, text in enumerate(fields))})"
                            for probe, fields in batches], [program])
        wanted, wrong = expectations(trace.stdout), []
        for index, (probe, fields) in enumerate(batches):
            [hit] = trace.select(index=index)
            for i, text in enumerate(fields):
                value, got = wanted[probe][text], hit["args"][f"f{i}"]
                error = hit.get("errors", {}).get(f"f{i}", "")
                is_refused = isinstance(value, dict) and "unavailable" in value
                if not (got is None and value["unavailable"] in error if is_refused
                        else got == value):
                    wrong.append(f"{probe}({text}) is {got!r}, not {value!r} {error}")
        self.assertFalse(wrong, "\n" + "\n".join(wrong))
        self.assertGreaterEqual(sum(len(fields) for _, fields in batches), at_least)

    @only(*MONITORED)
    @each(C_BUILDS)
    def test_c(self, how):
        self.check(build_c(*how), 80)

    @once
    @each(CXX_BUILDS)
    def test_cxx(self, how):
        if harness.EMULATED and "-stdlib=libc++" in how:
            self.skipTest("a guest has no libc++")
        self.check(build_cxx(*how), 28)

    @only(*MONITORED)
    def test_go(self):
        self.check(harness.build_go("members/orders.go"), 24)

    @once
    def test_rust(self):
        self.check(build_rust("members/rooms.rs", "-g"), 18)

    def test_a_chain_of_pointers(self):
        program = build_c(*C_BUILDS["gcc_O2"])
        trace = self.trace([f"uprobe:{program}:serve(key=str(c->argv[1]->ptr), c->argv[1]->age)"
                            ' if key ~ "user:*" && state == BUSY && c->argc * 2 == 4',
                            f"uprobe:{program}:serve(many=c->argc) if many + 1 < 1K",
                            f"uprobe:{program}:serve(i=c->argc) if i == 2 && i + 0 == 1",
                            f"uprobe:{program}:serve() if c->argc > 2"], [program])
        self.assertCountEqual([(hit["index"], *hit["args"].values()) for hit in trace.hits],
                              [(0, "user:1", -70000), (1, 2), (2, 2)])

    @once
    def test_globals_go_by_their_symbols_without_dwarf(self):
        program = build_c("gcc", "-O2", "-g0")
        trace = self.trace([f"usdt:{program}:test:counted(served, i32(origin), str(motto), "
                            "motto[1])", f"uretprobe:{program}:count(served)"], [program])
        self.assertEqual(trace.rows(), [(42, -7, "fair prices", ord("a")), (42,)])

    @once
    def test_members_past_the_limit_cost_only_their_fields(self):
        program = build_c(*C_BUILDS["gcc_O2"])
        fields = ", ".join(f"g{i}=c->grid" for i in range(7))  # each has 15 members
        [hit] = self.trace([f"uprobe:{program}:serve({fields}, at)"], [program]).hits
        self.assertEqual([hit["args"][key] for key in ("g5", "g6", "at")],
                         [[[1, 2, 3, 4], [5, 6, 7, -8], [9, -10, 11, 12]], None,
                          {"x": 6, "y": -27}])
        self.assertIn("at most 96 members", hit["errors"]["g6"])

    @once
    def test_an_enum_shows_its_name(self):
        program = build_c(*C_BUILDS["gcc_O2"])
        done = self.call([harness.tool("sdt-trace"), "-b", self.backend,
                          f"uprobe:{program}:serve(state, bits=c->flags.state)", "--", program])
        self.assertRegex(done.stdout, r"state=BUSY\b.* bits=GONE\b")


class Mistakes(harness.Case):
    def test_each_is_explained_before_the_program_runs(self):
        program, bare = build_c(*C_BUILDS["gcc_O2"]), build_c("gcc", "-O2", "-g0")
        shapes = build_cxx(*CXX_BUILDS["gcc"])
        for file, probe, words in [
            (program, "uprobe:serve(c->argv[0]->pointer)",
             "object has no member 'pointer'; it has type, encoding, age, ptr"),
            (program, "uprobe:serve() if c->hihg", "state, word, low, high, flags"),
            (program, "uprobe:serve(((struct a *)c)->x)", r"no casts of C; write i32\(E\)"),
            (program, "uprobe:serve((int)i)", "no casts of C"),
            (program, "uprobe:serve(i.x)", "its type, int, has no members"),
            (program, "uprobe:serve(c->argv[0]->ptr[1])", r"void \*, has no elements; read at an"),
            (program, "uprobe:serve((c + 8)->argc)", r"write p\[1\].m"),
            (program, "uprobe:serve(c->nowhere->x)",
             "only declares struct nowhere.*-fstandalone-debug.*dbgsym"),
            (program, "uprobe:serve(c->twin->left)", "others define it in different ways"),
            (shapes, "uprobe:draw(shape.id)", r"several members called 'id'.* \.Named\.id"),
            (shapes, "uprobe:draw(shape.made)", "static member; write Named::made"),
            (shapes, "uprobe:draw(shape[1])", "Shape &, has no elements"),
            (program, "uprobe:serve if state == BUZY",
             "no enumerator 'BUZY'; it has IDLE, BUSY, GONE"),
            (program, "uprobe:serve(tid)", r"write \$tid"),
            (program, "uprobe:serve(orign.x)", "the nearest.* origin"),
            (program, "uretprobe:count(text)", r"write entry\(text\)"),
            (program, "uretprobe:count(entry(txet))", "the nearest.* text"),
            (program, "usdt:test:counted(serve_d)", "the nearest.* served"),
            (program, "usdt:test:counted(arg0->x)", "a marker's argument has no type"),
            (bare, "usdt:test:counted(origin.x)", "no DWARF gives this value a type"),
            (bare, "uprobe:serve(arg0->argc)", "-g.*dbgsym.*--debug-dir or DEBUGINFOD_URLS"),
        ]:
            with self.subTest(probe):
                done = self.call([harness.tool("sdt-trace"), probe.replace(":", f":{file}:", 1),
                                  "--", file], status=OWN_FAILURE)
                self.assertRegex(done.stderr, words)
                self.assertEqual(done.stdout, "")
