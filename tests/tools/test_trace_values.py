"""Structs, arrays and enums in each of sdt-trace's formats and tables. See targets/composites.c."""

import json
import re

import harness
from behaviour import OWN_FAILURE
from kitchen import counts, hits
from test_trace_cli import Case, of

BEGINS = ["p={x=1, y=-2} kind=FOOD", "p={x=1, y=2} kind=BROKEN", "p={x=1, y=-2} kind=FOOD",
          "p={x=0, y=0} kind=7"]
BEGINS_IN_JSON = [{"p": {"x": x, "y": y}, "kind": kind}
                  for x, y, kind in [(1, -2, 1), (1, 2, -1), (1, -2, 1), (0, 0, 7)]]

PARCEL = ("--strsize", 8, "uprobe:send(it=parcel[0])")
UNREADABLE = "address 0x8 is not readable"
PARCEL_IN_TEXT = (r'it={kind=FOOD, ends=[{x=1, y=-2}, {x=3, y=4}], names=["a;\x1b\xff", '
                  f'<{UNREADABLE}>, "a long n"...], weight=1.5}}')
PARCEL_IN_JSON = {
    "args": {"it": {"kind": 1, "ends": [{"x": 1, "y": -2}, {"x": 3, "y": 4}],
                    "names": ["a;\x1b\ufffd", None, "a long n"], "weight": 1.5}},
    "errors": {"it.names[1]": UNREADABLE}, "truncated": ["it.names[2]"], "lossy": ["it.names[0]"]}


def program():
    return harness.build("composites.c", flags=["-g"])


def parts_of(record):
    return {key: record.get(key) for key in PARCEL_IN_JSON}


class Values(Case):
    def text(self, *words, **options):
        return self.trace(*words, "--", program(), **options).stdout

    def rows(self, kind, *words):
        return of(self.records(*words, "--", program()), kind)

    def test_text(self):
        self.assertEqual([fields for _, fields in hits(self.text("uprobe:begin", *PARCEL))],
                         BEGINS + [PARCEL_IN_TEXT] * 2)

    def test_json(self):
        found = self.rows("hit", "uprobe:begin", *PARCEL)
        self.assertEqual([hit["args"] for hit in found[:4]], BEGINS_IN_JSON)
        self.assertEqual([parts_of(hit) for hit in found[4:]], [PARCEL_IN_JSON] * 2)

    def test_keys_of_a_count(self):
        self.assertEqual(counts(self.text("-c", "uprobe:begin(p, kind)", *PARCEL)),
                         {BEGINS[0]: 2, BEGINS[1]: 1, BEGINS[3]: 1, PARCEL_IN_TEXT: 2})
        [row] = self.rows("count", "-c", *PARCEL)
        self.assertEqual((parts_of(row), row["count"]), (PARCEL_IN_JSON, 2))

    def test_rows_of_one_count_are_in_order_of_their_members(self):
        self.assertEqual(list(counts(self.text("-c", "uprobe:begin(p)"))),
                         ["p={x=1, y=-2}", "p={x=0, y=0}", "p={x=1, y=2}"])

    def test_a_histogram_by_a_struct(self):
        [row] = self.rows("hist", "--hist", "count", "uprobe:send(count, parcel->ends)")
        self.assertEqual((row["args"], row["sum"]),
                         ({"parcel->ends": PARCEL_IN_JSON["args"]["it"]["ends"]}, 8))

    def test_a_histogram_of_a_member(self):
        [row] = self.rows("hist", "--hist", "parcel->ends[1].y", "uprobe:send(parcel->ends[1].y)")
        self.assertEqual((row["count"], row["sum"]), (2, 8))

    def test_a_histogram_of_a_struct_is_refused(self):
        done = self.trace("--hist", "p", "uprobe:end(p)", "--", program(), status=OWN_FAILURE)
        self.assertIn("it is a struct; list one of its members", done.stderr)

    def test_a_struct_is_the_id_of_a_span(self):
        found = self.records("--latency", "uprobe:begin(p, kind)", "uprobe:end(p)", "--", program())
        self.assertCountEqual([(row["args"], row["count"]) for row in of(found, "hist")],
                              [(BEGINS_IN_JSON[0], 2), (BEGINS_IN_JSON[1], 1)])
        self.assertEqual(found[-1]["unmatched"], 1)

    def test_the_latency_of_a_function_with_a_filter(self):
        [row] = self.rows("hist", "--latency",
                          "uprobe:begin(up=p.y > 0 ? p.y : 0, $comm) if p.x % 2 && kind < 0")
        self.assertEqual((row["args"], row["count"]), ({"up": 2, "$comm": "composites"}, 1))

    def test_a_tree(self):
        self.assertEqual(re.findall(r"begin\((.*?)\)", self.text("--tree", "uprobe:begin")),
                         [fields.replace(" kind", ", kind") for fields in BEGINS])

    def test_folded_stacks(self):
        self.assertRegex(self.text("--format", "folded", *PARCEL),
                         rf"\A.*;main;send;{re.escape(PARCEL_IN_TEXT.replace(';', ','))} 2\n\Z")

    def test_a_timeline(self):
        events = json.loads(self.text("--format", "perfetto", "uprobe:begin", *PARCEL))
        self.assertEqual([event["args"] for event in events["traceEvents"] if event["ph"] == "B"],
                         BEGINS_IN_JSON + [PARCEL_IN_JSON["args"]] * 2)

    def test_names_from_the_target_are_escaped(self):
        image = program().read_bytes()
        for name, hostile in ((b"\0FOOD\0", b"\0\x1b[m\"\0"),
                              (b"\0weight\0", b'\0w"\n\x1b\\\xff\0')):
            self.assertEqual(image.count(name), 1)
            image = image.replace(name, hostile)
        copy = harness.readable(program())
        copy.write_bytes(image)
        text = self.trace(*PARCEL, "--", copy).stdout
        self.assertNotIn("\x1b", text)
        self.assertRegex(text, r'kind=\\x1b\[m".*, w"\\n\\x1b\\+xff=1\.5}\n')
        self.assertEqual(self.args(*PARCEL, "--", copy)[0]["it"]['w"\n\x1b\\\ufffd'], 1.5)

    def test_a_probe_file(self):
        (self.dir / "probes").write_text(
            '# $tid and "quotes" in a comment\n'
            'uprobe:begin(n=kind == 1 ? p.y * 4K : ~p.x, $comm) if $comm != "a # b" # why?\n')
        self.assertEqual(self.args("-f", "probes", "--", program()),
                         [{"n": n, "$comm": "composites"} for n in (-8192, -2, -8192, -1)])
