"""The memory that holds our code in a target is taken as it is needed."""

import harness
import procfs
from behaviour import MONITORED, Behaviour

KIB = 1024


def chunks(pid):
    return [(m.start, m.end - m.start) for m in procfs.mappings(pid) if "sdtrace-arena" in m.path]


class Growth(Behaviour):
    backends = MONITORED

    def target(self):
        target = self.start([harness.build("many_functions.c")])
        target.out.expect("ready\n")
        return target

    def count_calls(self, target, probe):
        """Returns the hits of one round of calls, and the chunks that stay behind."""
        tracer = self.attach(["--count", probe], target.pid)
        target.send("go")
        target.out.expect("called\n")
        trace = self.detach(tracer)
        self.assert_native(trace)
        return trace.summary["hits"], chunks(target.pid)

    def test_one_probe_takes_little(self):
        hits, taken = self.count_calls(self.target(), "uprobe:step_1000()")
        self.assertEqual(hits, 1)
        self.assertEqual({size for _, size in taken}, {64 * KIB})
        self.assertLessEqual(len(taken), 3)

    def test_many_probes_take_few_chunks_which_a_later_attach_adopts(self):
        target = self.target()
        hits, taken = self.count_calls(target, "uprobe:step_*()")
        self.assertEqual(hits, 2000)
        self.assertGreater(max(size for _, size in taken), 64 * KIB)
        self.assertLessEqual(len(taken), 9)
        self.assertEqual(self.count_calls(target, "uprobe:step_*()"), (hits, taken))
