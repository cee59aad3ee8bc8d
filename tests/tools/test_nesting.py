"""Trees and timelines nest as the calls did, in each thread, coroutine and goroutine."""

import collections
import json
import re

import harness
from behaviour import MONITORED, Behaviour, each, only
from calls import tree_lines

CLOCK_ERROR = 10  # microseconds


class Nesting(Behaviour):
    def draw(self, picture, probes, command):
        done = self.call([harness.tool("sdt-trace"), "-b", self.backend, "--format", picture,
                          "-o", "out", *probes, "--", *command])
        return (self.dir / "out").read_text(), done

    def tree(self, probes, command):
        text, done = self.draw("tree", probes, command)
        return tree_lines(text), done

    def slices(self, probes, command):
        """Each B event with its `end`, the `path` of names down to it, and its track's name."""
        text, done = self.draw("perfetto", probes, command)
        events = json.loads(text)["traceEvents"]
        names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        stacks = collections.defaultdict(list)
        for event in events:
            stack = stacks[event["tid"]]
            if event["ph"] == "B":
                stack.append(event)
                event.update(path=[one["name"] for one in stack], track=names.get(event["tid"]))
            elif event["ph"] == "E":
                self.assertEqual(stack[-1]["name"], event["name"])
                stack.pop()["end"] = event
        self.assertFalse(any(stacks.values()))
        return [event for event in events if event["ph"] == "B"], done

    @each({"outer_first": 1, "inner_first": -1})
    def test_a_function_that_is_only_a_jump(self, order):
        program = harness.build("calls/only_jumps.c", flags=["-O2", "-g"])
        lines, _ = self.tree(["uprobe:outer(n=arg0)", "uprobe:inner(n=arg0)"][::order], [program])
        self.assertEqual(lines, ["outer(n=1) {", "  inner(n=1) -> retval=2", "} outer -> retval=2",
                                 "inner(n=5) -> retval=6"])

    @only(*MONITORED)
    def test_a_jump_through_a_pointer(self):
        program = harness.build("calls/only_jumps.c", flags=["-O2", "-g"])
        lines, _ = self.tree(["uprobe:inner(n=arg0)", "uprobe:by_pointer(n=arg0)"], [program, "1"])
        self.assertEqual(lines, ["by_pointer(n=3) {", "  inner(n=3) -> retval=4", "} by_pointer",
                                 "inner(n=5) -> retval=6"])

    def test_a_whole_program_from_its_first_line(self):
        program = harness.build("calls/only_jumps.c", flags=["-O2", "-g"])
        slices, done = self.slices([f"uprobe:{program}:*()"], [program])
        paths = [one["path"] for one in slices]
        self.assertEqual(paths[0], ["_start"])
        self.assertIn(["_start", "main", "outer", "inner"], paths)
        self.assertEqual([one["name"] for one in slices if "unfinished" in one["end"]["args"]],
                         ["_start"])
        self.assertNotIn("refused", done.stderr)

    def test_a_function_without_a_size_ends_where_its_code_does(self):
        program = harness.build("calls/only_jumps.c", flags=["-O2", "-g"])
        trace = self.trace(["uretprobe:unsized"], [program])
        self.assertEqual(trace.values("retval"), [8, 9])
        self.assertEqual(sum(trace.sites.values()), 2)

    @each({"on_the_heap": [], "in_a_frame": ["1"]})
    def test_coroutines_with_stacks(self, words):
        program = harness.build("calls/coroutines.c", flags=["-O2", "-g"])
        probes = [f"uprobe:{name}" for name in ("run", "job", "yield", "step")]
        slices, _ = self.slices(probes, [program, *words])
        self.assertEqual({tuple(one["path"]) for one in slices}, {
            ("run",), ("run", "job"), ("run", "job", "yield"), ("run", "job", "step")})
        results = [(one["name"], one["args"]["n"], one["end"]["args"].get("retval"))
                   for one in slices if "suspended" not in one["end"]["args"]]
        self.assertCountEqual(results, [
            *(("run", n, n) for n in range(9)), *(("yield", n, n + 10) for n in range(6)),
            *(("job", n, n + 100) for n in range(3)), *(("step", n, n + 1) for n in range(3))])

    def test_coroutines_whose_scheduler_has_no_probe(self):
        program = harness.build("calls/coroutines.c", flags=["-O2", "-g"])
        lines, _ = self.tree(["uprobe:job", "uprobe:step"], [program])
        self.assertNotIn("no end seen", "".join(lines))
        self.assertEqual(re.findall(r"job.* -> retval=(\d+)", "\n".join(lines)),
                         ["100", "101", "102"])

    def test_each_goroutine_has_its_track(self):
        program = harness.build_go("calls/goroutines.go")
        slices, done = self.slices(["uprobe:main.slow", "uprobe:main.inner"], [program])
        tracks = collections.defaultdict(list)
        for one in slices:
            tracks[one["track"]].append(one)
        self.assertEqual(len(tracks), 40)
        for line in done.stdout.splitlines():
            n, number, took = map(int, line.split())
            track = tracks[f"goroutine {number}"]
            self.assertEqual([(len(one["path"]), one["args"]["n"], one["end"]["args"].get("retval"))
                              for one in track],
                             [(1, n, 3 * n + 2), (2, n, n + 1), (2, 2 * n, 2 * n + 1)])
            duration = track[0]["end"]["ts"] - track[0]["ts"]
            self.assertTrue(10_000 - CLOCK_ERROR <= duration <= took / 1000 + CLOCK_ERROR, line)

    @only("jump")
    def test_a_tree_names_goroutines(self):
        program = harness.build_go("calls/goroutines.go")
        text, done = self.draw("tree", ["uprobe:main.slow"], [program])
        self.assertCountEqual(re.findall(r" g(\d+) .*slow\(n=(\d+)\)", text),
                              [tuple(line.split()[1::-1]) for line in done.stdout.splitlines()])
        self.assertEqual(text.count("-> retval="), 40)
