"""Rust's names under both schemes, and names that are made to hang a demangler."""

import string

import harness
from behaviour import Behaviour, each
from rust import build_rust
from test_variables import once

# The older scheme is the default, and cannot be asked for by name.
SCHEMES = {"legacy": (), "v0": ("-Csymbol-mangling-version=v0",)}


class Rust(Behaviour):
    @once
    @each(SCHEMES)
    def test_one_spelling_serves_both_schemes(self, flags):
        program = build_rust("greet.rs", *flags)
        calls = {"greet::greet": 3, "greet::twice": 6, "greet::Guest::room": 3,
                 "greet::Guest::fmt": 3, '"<greet::Guest as core::fmt::Display>::fmt"': 3}
        trace = self.trace(["--stack", *(f"uprobe:{program}:{name}()" for name in calls)],
                           [program])
        self.assertEqual({name: len(trace.select(index=index)) for index, name in enumerate(calls)},
                         calls)
        hit = trace.select(probe="uprobe:greet::greet")[0]
        self.assertEqual([frame["symbol"] for frame in hit["stack"][:2]],
                         ["greet::greet", "greet::main"])

    @once
    @each(SCHEMES)
    def test_listed_names_are_those_of_binutils(self, flags):
        program = build_rust("greet.rs", *flags)
        rows = harness.json_lines(
            self.call([harness.tool("sdt-list"), "--functions", "--json", program]).stdout)
        rows = [row for row in rows if ".llvm." not in row["symbol"]]
        (self.dir / "symbols").write_text("\n".join(row["symbol"] for row in rows))
        truth = self.call(["sh", "-c", f"{harness.need('c++filt')} --no-verbose <symbols"])
        self.assertIn("greet::greet", truth.stdout.split("\n"))
        self.assertEqual([row["name"] for row in rows], truth.stdout.splitlines())


def in_base(number, digits):
    rest, last = divmod(number, len(digits))
    return (in_base(rest, digits) if rest else "") + digits[last]


def doubling_cxx(levels):
    """Function types that each take two of the one before."""
    references = ["S_", *(f"S{in_base(n, string.digits + string.ascii_uppercase)}_"
                          for n in range(levels))]
    return "Fv" * (levels + 1) + "iE" + "".join(f"{at}E" for at in references[:levels])


def doubling_rust(levels):
    """Tuples that each hold two of the one before."""
    start = "INvC1a1f"
    back = (in_base(len(start) + depth - 1, string.digits + string.ascii_letters)
            for depth in range(levels, 0, -1))
    return f"_R{start}{'T' * levels}h{''.join(f'B{at}_E' for at in back)}E"


class Hostile(harness.Case):
    def names(self, symbols):
        source = self.dir / "names.c"
        source.write_text("".join(f'int f{n}(void) __asm__("{symbol}");\n'
                                  f"int f{n}(void) {{ return {n}; }}\n"
                                  for n, symbol in enumerate(symbols)))
        library = harness.build(source, flags=["-shared", "-nostdlib"])
        listing = self.call(["prlimit", "--stack=1048576", harness.tool("sdt-list"), "--functions",
                             "--json", library])
        return {row["symbol"]: row["name"] for row in harness.json_lines(listing.stdout)}

    def test_they_stay_mangled(self):
        symbols = [f"_Z1f{doubling_cxx(60)}", f"_Z1fDp{doubling_cxx(60)}",
                   f"_Z2srDp{doubling_cxx(60)}", "_Z1f" + "P" * 100000 + "i",
                   doubling_rust(60), "_RINvC1a1f" + "R" * 60000 + "hE", "_RNvB_1f",
                   "_RINvC1a1fFGzzzzzzzzzz_EuE", "_RNvC1a1fIC1aFGzzzzzzzzzz_EuE"]
        self.assertEqual(self.names(symbols), {symbol: symbol for symbol in symbols})

    def test_their_harmless_kin_are_demangled(self):
        wanted = {f"_Z1f{doubling_cxx(1)}": "f(void (void (int), void (int)))",
                  doubling_rust(2): "a::f::<((u8, u8), (u8, u8))>",
                  "_RNvCsaFGxyz1_1a8CFGREG_x": "a::CFGREG_x",
                  "_RINvC1a1fFG_RL0_hEuE": "a::f::<for<'a> fn(&'a u8)>"}
        self.assertEqual(self.names(wanted), wanted)
