"""Programs that read, move or copy their own code."""

import harness
import procfs
import puppet
from behaviour import MONITORED, Behaviour, each, only

CALLS = list(range(50))
SUM = f"sum {sum(3 * n + 1 for n in CALLS)}\n"

WAYS = {"moved": ("move", []), "moved_and_large": ("move", ["-DLARGE"]),
        "mapped_over": ("map-over", []), "mapped_again": ("map-again", []),
        "copied": ("copy", ["-DLARGE"]), "copied_twice": ("copy-twice", ["-DLARGE"])}


class Reads(Behaviour):
    @each({"anywhere": ["-fPIE", "-pie"], "at_a_fixed_address": ["-fno-PIE", "-no-pie"]})
    def test_no_patch_changes_what_is_read_in_a_program_that_runs(self, flags):
        program = harness.build("reads_code.c", flags=flags)
        names = ["shared_immediate", "whole_instruction", "in_padding", "read_from_afar"]
        trace = self.trace(["-v", *(f"uretprobe:{name}()" for name in names if "whole" not in name),
                            "uprobe:shared_immediate()", "uprobe:read_from_afar()",
                            "uprobe:*_instruction()", "uprobe:in_padding()"], [program], 125)
        self.assertEqual(trace.stdout, self.call([program]).stdout)
        for name in ("shared_immediate", "read_from_afar"):
            self.assertEqual(len(trace.select(probe=f"uprobe:{name}")), 1, trace.stderr)
            self.assertEqual(len(trace.select(probe=f"uretprobe:{name}")), 1, trace.stderr)
        self.assertRegex(trace.stderr, "whole_instruction.*refused: the program reads the code")


class Moves(Behaviour):
    backends = MONITORED

    def mover(self, way):
        scenario, flags = way
        return [harness.build("mover.c", flags=flags), scenario]

    def check(self, trace):
        self.assertEqual(trace.values(probe="test:work"), CALLS)
        self.assertEqual(trace.values("retval", probe="uretprobe:work"), [3 * n + 1 for n in CALLS])
        self.assertEqual(trace.of("warning"), [])

    PROBES = ["test:work", "uretprobe:work(retval)"]

    @each(WAYS)
    def test_a_command_whose_code_is(self, way):
        tracer = self.launch(self.PROBES, self.mover(way))
        tracer.send("move\ncall")
        self.check(self.finish(tracer))
        self.assertIn(SUM, tracer.stdout)

    @each({name: WAYS[name] for name in ("mapped_again", "copied")})
    def test_a_command_whose_libc_is_also_its_loader_and_whose_code_is(self, way):
        scenario, flags = way
        tracer = self.launch(self.PROBES, [puppet.with_musl("mover.c", *flags), scenario])
        tracer.send("move\ncall")
        self.check(self.finish(tracer))

    def attach_and_detach(self, way, is_early):
        target = self.start(self.mover(way))
        target.out.expect("ready\n")
        tracer = self.attach(self.PROBES, target.pid) if is_early else None
        target.send("move")
        target.out.expect("moved\n")
        tracer = tracer or self.attach(self.PROBES, target.pid)
        target.send("call")
        target.out.expect(SUM)
        self.check(self.detach(tracer))
        self.assertEqual(procfs.leftovers(target.pid), [])
        target.send("call")
        target.out.expect(SUM)

    @each(WAYS)
    def test_a_process_whose_code_is_later(self, way):
        self.attach_and_detach(way, True)

    @each(WAYS)
    def test_a_process_whose_code_is_already(self, way):
        self.attach_and_detach(way, False)

    @only("jump")
    def test_a_detach_between_the_copy_and_the_move(self):
        target = self.start(self.mover(("move-slowly", [])))
        target.out.expect("ready\n")
        tracer = self.attach(["test:work"], target.pid)
        target.send("copy")
        target.out.expect("copied\n")
        self.assert_native(self.detach(tracer))
        target.send("move\ncall")
        target.out.expect(SUM)

    @only("jump")
    def test_a_stack_leads_out_of_a_copy(self):
        tracer = self.launch(["--stack", "test:work"], self.mover(WAYS["mapped_again"]))
        tracer.send("move\ncall")
        stacks = [[frame["symbol"] for frame in hit["stack"][:2]]
                  for hit in self.finish(tracer).hits]
        self.assertEqual(stacks, [["work", "main"]] * len(CALLS))

    @only("jump")
    def test_the_markers_of_moved_code_are_listed(self):
        target = self.start(self.mover(WAYS["moved"]))
        target.send("move")
        target.out.expect("moved\n")
        self.assertIn("work", self.call([harness.tool("sdt-list"), "-p", target.pid]).stdout)


class Node(Behaviour):
    backends = MONITORED
    OPTIONS = {"mapped_again": [], "on_huge_pages": ["--use-largepages=on"]}
    PROBES = ["--count", "--lossless", "uprobe:Builtins_ArrayPrototypeSort()",
              "uretprobe:Builtins_ArrayIndexOfPackedDoubles()"]

    def node(self, options):
        node = harness.need("node")
        listing = self.call([harness.tool("sdt-list"), "--functions", node, "Builtins_Arr*"], None)
        if "Builtins_ArrayPrototypeSort" not in listing.stdout:
            self.skipTest("this node has no symbols for V8's builtins")
        return [node, *options, harness.readable(harness.TARGETS / "sort.js")]

    def check(self, trace, output):
        self.assertIn("sorted 300000 -1\n", output)
        self.assertEqual({row["probe"]: row["count"] for row in trace.of("count")},
                         {"uprobe:Builtins_ArrayPrototypeSort": 100000,
                          "uretprobe:Builtins_ArrayIndexOfPackedDoubles": 1})

    @each(OPTIONS)
    def test_launched_with_its_builtins(self, options):
        tracer = self.launch(self.PROBES, self.node(options))
        tracer.send("go")
        self.check(self.finish(tracer), tracer.stdout)

    @each(OPTIONS)
    def test_attached_with_its_builtins(self, options):
        target = self.start(self.node(options))
        target.out.expect("ready\n")
        tracer = self.attach(self.PROBES, target.pid)
        target.send("go")
        self.assertEqual(target.wait(), 0)
        self.check(self.finish(tracer), target.stdout)
