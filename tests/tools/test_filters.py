"""Filters, against the same conditions in Python over the values that the target prints."""

import fnmatch
import operator

import harness
from behaviour import Behaviour, only

FLOOD = harness.scaled(20000)


class Unavailable(Exception):
    pass


class Row:
    def __init__(self, line):
        index, signed, unsigned, self._text, real, readable = line.split("|")
        self.index, self.s, self.u, self.real = int(index), int(signed), int(unsigned), float(real)
        self._readable = readable == "1"

    @property
    def text(self):
        if self._text == "NULL":
            raise Unavailable
        return self._text

    @property
    def pointee(self):
        if not self._readable:
            raise Unavailable
        return self.s


ORDERS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
          ">": operator.gt, ">=": operator.ge}

INTEGERS = {text: condition for sign, holds in ORDERS.items() for text, condition in {
    f"arg1 {sign} -1": lambda r, holds=holds: holds(r.s, -1),
    f"arg2 {sign} 7": lambda r, holds=holds: holds(r.u, 7),
    f"arg1 {sign} arg2": lambda r, holds=holds: holds(r.s, r.u),
    f"arg2 {sign} arg1": lambda r, holds=holds: holds(r.u, r.s),
    f"0x8000000000000000 {sign} arg1": lambda r, holds=holds: holds(1 << 63, r.s),
}.items()}

LOGIC = {
    "arg1": lambda r: r.s != 0,
    "!arg2": lambda r: r.u == 0,
    "arg1 < 0 && arg2 > 1": lambda r: r.s < 0 and r.u > 1,
    "arg1 < 0 || arg2 == 1 && arg0 > 20": lambda r: r.s < 0 or (r.u == 1 and r.index > 20),
    "(arg1 < 0 || arg2 == 1) && arg0 > 20": lambda r: (r.s < 0 or r.u == 1) and r.index > 20,
    "!(arg1 == 0 || !(arg2 != 7)) && !!(i >= 2)": lambda r: r.s != 0 and r.u != 7 and r.index >= 2,
    "(arg0 + 2) > 30": lambda r: r.index + 2 > 30,
    "u8(arg1) == 255": lambda r: r.s & 255 == 255,
    "i64(*arg5) > 0": lambda r: r.pointee > 0,
    "arg0 < 9 || i64(*arg5) == 7": lambda r: r.index < 9 or r.pointee == 7,
    "!(i64(*arg5) > 0)": lambda r: not r.pointee > 0,
}

OTHERS = {
    'str(arg3) == "SELECT"': lambda r: r.text == "SELECT",
    '"" != str(arg3)': lambda r: r.text != "",
    r'str(arg3) == "a\"b\\\x63"': lambda r: r.text == 'a"b\\c',
    'str(arg3) ~ "SELECT*"': lambda r: fnmatch.fnmatchcase(r.text, "SELECT*"),
    'str(arg3) !~ "*1"': lambda r: not r.text.endswith("1"),
    'str(arg3) ~ "gr??e"': lambda r: r.text == "größe",
    'arg1 > 0 && str(arg3, 3) == "SEL"': lambda r: r.s > 0 and r.text[:3] == "SEL",
    "f64(arg4) > 0": lambda r: r.real > 0,
    "f64(arg4) != 7": lambda r: r.real != 7,
    "f64(arg4) <= -1.5 || arg1 == 7.0": lambda r: r.real <= -1.5 or r.s == 7,
}


class Filters(Behaviour):
    def check(self, conditions, *options):
        """All at one site, so that each probe's verdict must also leave the others alone."""
        probes = [f"test:grid(i=arg0) if {text}" for text in conditions]
        trace = self.trace([*options, *probes], [harness.build("filtered.c"), "grid"])
        self.assert_native(trace)
        rows = [Row(line) for line in trace.stdout.splitlines()]
        errors = 0
        for index, (text, holds) in enumerate(conditions.items()):
            wanted = []
            for row in rows:
                try:
                    wanted += [(row.index,)] * holds(row)
                except Unavailable:
                    errors += 1
            self.assertEqual(trace.rows(index=index), wanted, text)
        self.assertEqual(trace.summary.get("filter_errors", 0), errors)
        return trace

    def test_integers_compare_by_value(self):
        self.check(INTEGERS)

    @only("ptrace", "jump", "tracefs")
    def test_logic_and_bad_pointers(self):
        self.assertGreater(self.check(LOGIC).summary["filter_errors"], 0)

    @only("ptrace", "jump", "tracefs")
    def test_strings_and_floats(self):
        self.assertEqual(self.check(OTHERS).summary["lost_exact"], not self.in_kernel)

    @only("ptrace", "jump", "tracefs")
    def test_a_cut_string_is_judged_only_as_far_as_it_is_known(self):
        def cut(row, verdict):
            if len(row.text.encode()) > 6 and row.text.startswith("SELECT"):
                raise Unavailable
            return verdict

        self.check({'str(arg3) == "SELECT"': lambda r: r.text == "SELECT",
                    'str(arg3) ~ "SEL*"': lambda r: r.text.startswith("SEL"),
                    'str(arg3) == "SELECT 1"': lambda r: cut(r, False),
                    'str(arg3) ~ "SEL*1"': lambda r: cut(r, False)}, "--strsize", 6)

    @only("ptrace", "jump")
    def test_a_rejected_hit_takes_no_room(self):
        trace = self.trace(["--buffer", 4096, f"test:flood if arg0 < 10 || arg0 >= {FLOOD - 10}"],
                           [harness.build("filtered.c"), "flood"])
        self.assertEqual(trace.values(), [*range(10), *range(FLOOD - 10, FLOOD)])
        self.assertTrue(trace.summary["lost_exact"])

    @only("ptrace", "jump")
    def test_only_wanted_hits_count_as_lost(self):
        probes = [f"test:flood if arg0 >= {FLOOD // 4}", f"test:flood if arg0 < {FLOOD // 2}"]
        trace = self.trace(["--buffer", 4096, *probes], [harness.build("filtered.c"), "flood"],
                           may_lose=True)
        self.assertEqual(len(trace.hits) + trace.lost, FLOOD * 3 // 4 + FLOOD // 2)

    def test_entries_and_returns(self):
        trace = self.trace(["uprobe:work(n=arg0) if n >= 8", "uretprobe:work if retval < 7"],
                           [harness.build("filtered.c"), "calls"])
        self.assertEqual(trace.rows(index=0), [(8,), (9,)])
        self.assertEqual(trace.rows(index=1), [(0,), (3,), (6,)])
