"""--slower with --stack: a slow span has its stack, and a quick one copies none."""

import signal

import harness
from behaviour import MONITORED, Behaviour, each, only

# For each scenario of the target: the probes, and the field of an end that has its tag.
SHAPES = {
    "calls": (["uprobe:call_*()"], "retval"),
    "numbers": (["--latency", "test:begin(id=arg0)", "test:end(id=arg0, tag=arg2)"], "tag"),
    "names": (["--latency", "test:begin(name=str(arg1))", "test:end(tag=arg2, name=str(arg1))"],
              "tag"),
    "threads": (["--match", "id", "--latency", "test:begin(id=arg0, other=arg1)",
                 "test:end(id=arg0, tag=arg2)"], "tag"),
}


class SlowStacks(Behaviour):
    def run_unread(self, shape, words):
        """Runs a scenario while the reader is stopped. Returns its tags and the records."""
        target = self.start([harness.build("slow_spans.c", flags=["-g", "-pthread"]), shape])
        target.out.expect("ready\n")
        tracer = self.attach(["--stack", "--buffer", "1M", *words], target.pid)
        tracer.kill(signal.SIGSTOP)
        tracer.wait_for_stop()
        target.send("go")
        tags = [int(tag) for tag in target.out.expect(r"((?:\d+\n)+)done")[1].split()]
        tracer.kill(signal.SIGCONT)
        tracer.kill(signal.SIGINT)
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        return tags, harness.json_lines(tracer.stdout)

    @only(*MONITORED)
    @each(list(SHAPES))
    def test_only_slow_spans_take_room(self, shape):
        words, field = SHAPES[shape]
        tags, records = self.run_unread(shape, ["--slower", "20ms", *words])
        spans = [record for record in records if record["type"] == "span"]
        self.assertEqual(records[-1]["lost"], 0)
        self.assertLessEqual(set(tags), {span["end_args"][field] for span in spans})
        for span in spans:
            self.assertTrue({"main", "end_batch"} & {f["symbol"] for f in span["stack"]}, span)

    @only(*MONITORED)
    def test_a_stack_for_each_end_would_not_fit(self):
        _, records = self.run_unread("numbers", ["test:end(id=arg0, tag=arg2)"])
        self.assertGreater(records[-1]["lost"], 1000)
