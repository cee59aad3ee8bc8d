"""entry() and $duration at returns, against what the target says that each call has written."""

import re

import harness
from behaviour import MONITORED, Behaviour, each, only

READS = "(tag=entry(tag), text=str(entry(out), retval)) if retval > 0"


def program():
    return harness.build("entry_values.c", flags=["-g", "-pthread"])


def written(output):
    return sorted((int(tag), text) for tag, text in re.findall(r"^(\d+) (\S+)$", output, re.M))


class EntryValues(Behaviour):
    @only(*MONITORED)
    @each(["recursion", "threads", "moves", "jumps", "fork"])
    def test_a_return_reads_through_its_own_entry(self, mode):
        trace = self.trace([f"uretprobe:fill{READS}"], [program(), mode])
        self.assertTrue(trace.hits)
        self.assertEqual(sorted(trace.rows()), written(trace.stdout))

    @only(*MONITORED)
    def test_after_a_tail_call_and_at_the_end_of_an_inlined_call(self):
        trace = self.trace([f"uretprobe:pass_on{READS}",
                            "uretprobe:fill_inline(tag=entry(tag), text=str(entry(out)))"],
                           [program(), "others"])
        self.assertEqual(len(trace.hits), 6)
        self.assertEqual(sorted(trace.rows()), written(trace.stdout))

    @only(*MONITORED)
    def test_a_side_that_does_not_matter_may_lack_its_entry_value(self):
        lacking = "u8(*entry(*(out - out)))"
        fields = f"(tag=entry(tag), size=(retval ? retval : {lacking}) + 1)"
        trace = self.trace([f"uretprobe:fill{fields} if retval > 0 || {lacking} == 1"],
                           [program(), "jumps"])
        self.assertTrue(trace.hits)
        self.assertEqual(trace.rows(),
                         [(tag, len(text) + 1) for tag, text in written(trace.stdout)])

    @only(*MONITORED)
    def test_without_dwarf_a_negative_int_is_no_length(self):
        trace = self.trace(["uretprobe:fill(tag=i32(entry(arg1)), text=str(entry(arg0), retval))"],
                           [harness.build("entry_values.c", flags=["-pthread"]), "jumps"])
        self.assertEqual(trace.rows(), sorted([*written(trace.stdout), (4, None)],
                                              key=lambda row: row[0]))
        self.assertIn("write i32(retval)", trace.hits[2]["errors"]["text"])

    @only(*MONITORED)
    def test_a_loop_back_to_the_entry_is_no_new_entry(self):
        trace = self.trace(["uretprobe:last_tag(first=i32(*(entry(arg0) + 8)), last=i32(retval))"],
                           [program(), "loops"])
        self.assertEqual(len(trace.hits), 3)
        self.assertEqual(trace.rows(), [(tag, int(last)) for tag, last in written(trace.stdout)])

    @only(*MONITORED)
    def test_on_a_stack_that_go_moves(self):
        probe = "uretprobe:main.fill(tag=entry(tag), text=str(entry(out), retval))"
        trace = self.trace([probe], [harness.build_go("entry_values.go")])
        self.assertEqual(len(trace.hits), 200)
        self.assertEqual(sorted(trace.rows()), written(trace.stdout))

    def test_the_host_has_the_entry_and_the_duration(self):
        trace = self.trace(["uretprobe:fill(tag=entry(tag), was=entry(out), took=$duration, "
                            "sum=entry(tag) + retval, half=$duration / 2.0) "
                            "if entry(tag) % 2 == 0"], [program(), "recursion"])
        lengths = {tag: len(text) for tag, text in written(trace.stdout)}
        tags = [*range(60, -1, -2), *range(160, 100, -2)]
        self.assertEqual(trace.rows(), [
            (tag, "before", hit["duration"], tag + lengths.get(tag, -1), hit["duration"] / 2)
            for tag, hit in zip(tags, trace.hits)])
        self.assertEqual(len(trace.hits), len(tags))

    def test_only_the_slow_call_passes(self):
        trace = self.trace(["uretprobe:fill(tag=entry(tag)) if $duration > 20ms",
                            "uretprobe:fill(tag=entry(tag))"], [program(), "sleeps"])
        slow = [hit["args"]["tag"] for hit in trace.select(index=1) if hit["duration"] > 20_000_000]
        self.assertIn(0, slow)
        self.assertEqual(trace.values("tag", index=0), slow)

    @only(*MONITORED)
    def test_a_call_that_began_before_the_attach_says_so(self):
        target = self.start([program(), "waits"])
        target.out.expect("^inside")
        tracer = self.attach([f"uretprobe:fill{READS}"], target.pid)
        target.send("")
        self.assertEqual(target.wait(), 0)
        trace = self.finish(tracer)
        self.assertEqual(trace.rows(), [(None, None), (101, "text-101-707")])
        self.assertEqual(set(trace.hits[0]["errors"].values()), {"the call's entry was not seen"})

    @only("tracefs", "perf")
    def test_the_kernel_says_beforehand_what_it_cannot_read(self):
        file = harness.readable(program())
        trace = self.trace([f"uretprobe:{file}:fill{READS}"], [file, "jumps"])
        self.assertEqual(trace.rows(), [(tag, None) for tag, _ in written(trace.stdout)])
        reason = "the kernel cannot read at a return through a value from the entry"
        self.assertIn(reason, trace.hits[0]["errors"]["text"])
        self.assertRegex(trace.stderr, f"text is unavailable: {reason}; use the jump backend")
