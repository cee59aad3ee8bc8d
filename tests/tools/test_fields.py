"""Fields are captured at the hit: right, or unavailable with a reason, and never fatal."""

import struct

import harness
from behaviour import EVERY, Behaviour, each, only

STRING = "test:text(label=str(arg0), value=str(arg1), length=arg2)"
COUNTED = "test:text(label=str(arg0), value=str(arg1, arg2))"


class Fields(Behaviour):
    def run_scenario(self, scenario, *words):
        trace = self.trace(words, [harness.build("values.c"), scenario])
        self.assert_native(trace)
        return trace

    def by_label(self, scenario, *words):
        return {hit["args"]["label"]: hit for hit in self.run_scenario(scenario, *words).hits}

    def assert_value(self, hit, value, truncated=False, lossy=False):
        self.assertEqual(hit["args"]["value"], value, hit)
        self.assertEqual(hit.get("truncated", []), ["value"] * truncated, hit)
        self.assertEqual(hit.get("lossy", []), ["value"] * lossy, hit)
        self.assertFalse(hit.get("errors"), hit)

    @each({"terminated": STRING, "counted": COUNTED})
    def test_odd_bytes(self, probe):
        hits = self.by_label("odd-bytes", probe)
        self.assert_value(hits["empty"], "")
        self.assert_value(hits["unicode"], "größe ☃")
        self.assert_value(hits["escapes"], '"\\\n\t\033[0m\177')
        self.assert_value(hits["invalid"], "a\ufffdb", lossy=True)
        self.assert_value(hits["changing"], "before")
        self.assert_value(hits["changed"], "after")
        self.assert_value(hits["untouched"], "mapped")

    def reaches_hole(self, size):
        """Whether data that ends at a hole is captured. That kernel only copies whole words."""
        return (self.backend, harness.MACHINE) != ("tracefs", "aarch64") or size % 8 == 0

    def assert_before_hole(self, hit, value, size):
        if self.reaches_hole(size):
            self.assert_value(hit, value)
        else:
            self.assertRegex(hit["errors"]["value"], "was not captured")

    def test_strings_at_the_ends_of_pages(self):
        trace = self.run_scenario("page-ends", STRING)
        self.assert_same(trace.rows(), [
            (label, "x" * length if label == "crosses" or self.reaches_hole(length + 1) else None,
             length) for length in range(70) for label in ("ends", "crosses")])

    @each({"default": 256, "1": 1, "16": 16, "large": 8192})
    def test_long_strings_are_cut_at(self, limit):
        options = ["--strsize", limit] if limit != 256 else []
        trace = self.run_scenario("lengths", *options, "test:text(value=str(arg1), length=arg2)")
        self.assertEqual(len(trace.hits), 9)
        for hit in trace.hits:
            length = hit["args"]["length"]
            whole = self.reaches_hole(length + 1)
            if (self.in_kernel and min(length, limit) >= 2560
                    or not whole and (length + 1) // 8 * 8 < limit):
                self.assertRegex(hit["errors"]["value"], "was not captured")
            else:
                self.assert_value(hit, "x" * min(length, limit),
                                  truncated=length > limit or not whole)

    def test_counted_strings_need_no_terminator(self):
        hits = self.by_label("counted", COUNTED)
        self.assert_value(hits["prefix"], "abc")
        self.assert_value(hits["none"], "")
        self.assert_before_hole(hits["unterminated"], "xxxxx", 5)
        self.assert_value(hits["huge"], "x" * 256, truncated=True)

    def test_buffers(self):
        hits = self.by_label("counted", "test:text(label=str(arg0), value=buf(arg1, arg2))")
        self.assert_value(hits["prefix"], b"abc".hex())
        self.assert_value(hits["none"], "")
        self.assert_before_hole(hits["unterminated"], b"xxxxx".hex(), 5)
        self.assert_value(hits["huge"], b"x".hex() * 256, truncated=True)

    @each(["bad-pointers", "bad-pointers-with-handler"])
    def test_only_the_field_pays_for(self, scenario):
        hits = self.by_label(scenario, "test:text(label=str(arg0), string=str(arg1), word=*arg1, "
                                       "bytes=buf(arg1, 4), length=arg2)")
        good = hits.pop("good")["args"]
        self.assertEqual((good["string"], good["word"], good["bytes"]),
                         ("12345678", struct.unpack("Q", b"12345678")[0], b"1234".hex()))
        self.assertEqual(len(hits), 7)
        for label, hit in hits.items():
            self.assertEqual(hit["args"], {"label": label, "string": None, "word": None,
                                           "bytes": None, "length": 4})
            self.assertEqual(set(hit["errors"]), {"string", "word", "bytes"})
        self.assertIn("0x8 ", hits["low"]["errors"]["string"])

    def test_expressions(self):
        wanted = {
            "*arg0": (1 << 64) - 2,
            "i64(*arg0)": -2,
            "u8(*arg0)": 254,
            "str(*(arg0 + 8))": "head",
            "str(*(arg0 + 8) + 1)": "ead",
            "str(*(arg0 + 8), 2)": "he",
            "**(arg0 + 16)": 77,
            "**(arg0 + 16) + 3": 80,
            "str(*(*(arg0 + 16) + 8))": "tail",
            "**(*(arg0 + 16) + 16)": None,
            "i8(*(arg0 + 27 - 1))": -3,
            "buf(arg0 + 24, 4)": "ff02fd04",
            "f32(*(arg0 + 28))": 1.5,
            "f64(*(arg0 + 32))": -0.25,
            "hex(arg1)": "0x1234567890abcdef",
            "i16(arg1)": 0xCDEF - (1 << 16),
            "u32(arg1)": 0x90ABCDEF,
        }
        trace = self.run_scenario("record", f"test:record(at=hex(arg0), {', '.join(wanted)})")
        self.assertEqual([hit["args"] for hit in trace.hits], [
            {"at": trace.stdout.strip()} |
            {text.replace(" ", ""): value for text, value in wanted.items()}])

    def test_twelve_arguments_of_every_type(self):
        trace = self.run_scenario("types", "test:types", "test:real")
        widths = (8, 16, 32, 64)
        self.assertEqual(trace.rows(), [
            (*(-(1 << width - 1) for width in widths), *((1 << width) - 1 for width in widths),
             -1, 0, (1 << 63) - 1, 12),
            (0.1, -2.5), ("inf", "-inf"), ("nan", 0)])

    def test_probes_that_share_a_site_keep_their_own_fields(self):
        trace = self.run_scenario("record", "test:record(a=i64(*arg0))", "test:record()",
                                  "test:rec*(b=str(*(arg0 + 8)))")
        self.assertEqual(sorted((hit["index"], hit["args"]) for hit in trace.hits),
                         [(0, {"a": -2}), (1, {}), (2, {"b": "head"})])

    @only(*EVERY)
    def test_time_is_within_ten_microseconds_of_the_monotonic_clock(self):
        trace = self.run_scenario("clock", "test:clock")
        readings = [map(int, line.split()) for line in trace.stdout.splitlines()]
        self.assertEqual(trace.values(), list(range(len(readings))))
        for hit, (before, after) in zip(trace.hits, readings):
            self.assertLessEqual(max(before - hit["time"], hit["time"] - after), 10_000, hit)
