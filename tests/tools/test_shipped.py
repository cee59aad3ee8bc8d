"""The shipped probe files, on runtimes and in situations that differ from the usual."""

import shutil

import harness
from behaviour import OWN_FAILURE, WORKLOADS, Behaviour, only

LACKING = ("sdt-trace: python.probes: the target lacks python:function__entry, "
           "python:function__return; its other markers are traced\n")
ROWS = [(2,), (17,), ("json",), ("json", 1)]


def later_python():
    return harness.build("later_python.c", flags=[f"-I{harness.SOURCE}"])


class Exceptions(Behaviour):
    def test_types_after_a_rethrow(self):
        program = harness.build(WORKLOADS / "rethrow.cc", cc="g++")
        trace = self.trace(["-f", "cxx"], [program])
        self.assertEqual([f"{hit['probe']} {hit['args']['type']}" for hit in trace.hits],
                         trace.stdout.splitlines())
        self.assertEqual(len(trace.hits), 25)
        self.assertEqual({(hit["index"], hit["probe"]) for hit in trace.hits},
                         {(0, "libstdcxx:throw"), (1, "libstdcxx:rethrow"), (2, "libstdcxx:catch")})
        self.assertEqual(trace.summary["filter_errors"], 0)


class Versions(Behaviour):
    def test_a_command_has_some_of_the_markers(self):
        trace = self.trace(["-f", "python"], [later_python()])
        self.assertEqual(trace.rows(), ROWS)
        self.assertEqual(trace.stderr.count(LACKING), 1, trace.stderr)
        self.assertNotIn("no match", trace.stderr)

    def test_a_process_has_some_of_the_markers(self):
        target = self.start([later_python()])
        target.out.expect("ready")
        tracer = self.attach(["-f", "python"], target.pid)
        self.assertIn(LACKING, tracer.stderr)
        target.close_input()
        self.assertEqual(self.finish(tracer).rows(), ROWS)

    @only("jump")
    def test_spans_of_a_runtime_that_starts_later(self):
        done = self.call(self.sdt_trace("--latency", "-f", "python", "--", "env", later_python()))
        rows = [row for row in harness.json_lines(done.stdout.replace("ready\n", ""))
                if row["type"] == "hist"]
        self.assertEqual([row["count"] for row in rows], [1, 1])
        self.assertIn(LACKING, done.stderr)

    @only("jump")
    def test_a_target_with_none_of_them_fails(self):
        done = self.call(self.sdt_trace("-f", "python", "--", "true"), OWN_FAILURE)
        self.assertIn("no marker matches python:gc__start", done.stderr)

    @only("jump")
    def test_a_user_s_own_file_needs_every_marker(self):
        copy = shutil.copy(harness.prefix() / "share/sdtrace/python.probes", self.dir)
        done = self.call(self.sdt_trace("-f", copy, "--", later_python()), OWN_FAILURE)
        self.assertIn("no marker matches python:function__entry", done.stderr)
