"""Each limit of docs/limits.md: the most works, and one more is refused with a sentence."""

import functools

import harness
import puppet as puppets
from behaviour import MONITORED, OWN_FAILURE, Behaviour, each, only

MOST_SITES = 2_500_000
MOST_FIELDS = 5_000_000


def fields(count):
    return "(" + ",".join(f"f{number}=arg0" for number in range(count)) + ")"


def unlisted(count):
    return " if " + "||".join(f"arg0+{number}" for number in range(1, count + 1))


def globals_in_rows(count):
    return ",".join(f"f{start}=" + "+".join(["sequence"] * min(64, count - start))
                    for start in range(0, count, 64))


# The limit, text of a given size that fires at each hit, and words of the refusal.
TEXTS = {
    "length": (4096, lambda n: "test:tick".ljust(n, "*"), "at most 4096 bytes"),
    "fields": (32, lambda n: "test:tick" + fields(n), "at most 32 fields"),
    "function_fields": (27, lambda n: "uprobe:puppet:fire_once" + fields(n), "at most 27 fields"),
    "fields_and_filter": (32, lambda n: "test:tick" + fields(n) + unlisted(64), "at most 32"),
    "operations": (128, lambda n: f"test:tick(arg0{'+1' * n})", "at most 128 operations"),
    "nesting": (80, lambda n: f"test:tick({'(' * n}arg0{')' * n})", "at most 80 deep"),
    "filter_nesting": (80, lambda n: f"test:tick if {'(' * n}arg0>=0{')' * n}", "at most 80 deep"),
    "comparisons": (128, lambda n: "test:tick if " + "&&".join(["arg0>=0"] * n), "at most 128"),
    "names": (256, lambda n: f"test:tick({globals_in_rows(n)})", "at most 256 variables"),
    "argument": (255, lambda n: f"test:tick(arg{n})", "arg0 to arg255"),
    "variable": (127, lambda n: f"uprobe:puppet:fire_once({'v' * n})", "1 to 127 bytes"),
}

DEEP = {"parentheses": "a:b(" + "(" * 4000, "stars": "a:b(" + "*" * 4000,
        "casts": "a:b(" + "u8(" * 1300, "filter": "a:b if " + "(" * 4000,
        "negations": "a:b if " + "!" * 4000, "both": "a:b if " + "!(" * 2000}

# A matcher that backtracks would take years over these.
GLOBS = {"stars": "*a" * 100 + "*b", "singles": "*?" * 100 + "#", "long": "*" * 4000 + "#"}


@functools.cache
def program_with(instructions):
    """Its function `wide` has that many, and its other function's name is 1,000 a's."""
    source = harness.scratch() / "wide.c"
    source.write_text(f'''
        __asm__(".text; .type wide, %function; wide: .rept {instructions}; nop; .endr;"
                ".size wide, . - wide");
        void {"a" * 1000}(void) {{}}
        int main(void) {{ return 0; }}''')
    return harness.build(source)


class Limits(Behaviour):
    def refusal(self, *words, command=("true",)):
        return self.call(self.sdt_trace(*words, "--", *command), status=OWN_FAILURE).stderr

    def test_the_longest_variable(self):
        name = "v" * TEXTS["variable"][0]
        (self.dir / "long.c").write_text(f"int {name} = 7; int main(void) {{ return 0; }}")
        program = harness.build(self.dir / "long.c", flags=["-g"])
        self.assertEqual(self.trace([f"uprobe:main({name})"], [program]).rows(), [(7,)])

    @each({name: case for name, case in TEXTS.items() if name != "variable"})
    def test_the_most_text(self, case):
        limit, text, _ = case
        self.assertEqual(len(self.trace([text(limit)], [puppets.program(), "fire 3"]).hits), 3)

    @only("jump")
    def test_more_text(self):
        for name, (limit, text, words) in TEXTS.items():
            with self.subTest(name):
                self.assertRegex(self.refusal(text(limit + 1)), rf"column \d+ .*{words}")
        for name, text in DEEP.items():
            with self.subTest(name):
                self.assertIn("at most 80 deep", self.refusal(text))

    @only("jump")
    @each(GLOBS)
    def test_a_hard_pattern(self, glob):
        self.assertIn("no function", self.refusal(f"uprobe:{glob}", command=[program_with(1)]))

    @only("jump")
    def test_a_hard_pattern_in_a_filter(self):
        probes = [f'uprobe:wide:main() if str(*(arg1 + 8)) {operator} "{GLOBS["stars"]}"'
                  for operator in ("~", "!~")]
        trace = self.trace(["--strsize", "64K", *probes], [program_with(1), "a" * 60_000])
        self.assertEqual([hit["index"] for hit in trace.hits], [1])

    @only("jump")
    @each({"sites": (MOST_SITES + 1, 0), "fields": (MOST_FIELDS // 25 + 1, 25)})
    def test_too_many(self, case):
        instructions, count = case
        error = self.refusal("uprobe:wide:wide+*" + fields(count),
                             command=[program_with(instructions)])
        self.assertIn(f"more than {MOST_SITES} sites, or {MOST_FIELDS} fields", error)

    @only(*MONITORED)
    @each({"least": ["--buffer", "4K", "--strsize", "1", "--stack-size", "256"],
           "most": ["--buffer", "1G", "--strsize", "1M", "--stack-size", "8M"]})
    def test_sizes(self, words):
        trace = self.trace([*words, "test:tick(arg0, str(arg0))"], [puppets.program(), "fire 3"])
        self.assertEqual(trace.values(), [0, 1, 2])

    @only("jump")
    def test_sizes_out_of_range(self):
        for option, words, sizes in (("--buffer", "4K to 1G", (4095, 2**30 + 1)),
                                     ("--strsize", "1 to 1M", (0, 2**20 + 1)),
                                     ("--stack-size", "256 to 8M", (255, 2**23 + 1))):
            for size in sizes:
                self.assertRegex(self.refusal(option, size, "a:b"), f"{option}.*{words}")
