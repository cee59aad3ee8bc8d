"""Any number of programs come and go under a low limit on descriptors, and all are traced."""

import collections
import os
import signal
from pathlib import Path

import harness
import procfs
from behaviour import MONITORED, Behaviour, each, only

LIMIT = 128
LIMITED = ["prlimit", f"--nofile={LIMIT}"]
COUNT = LIMIT + 20
MARCH = "procession:march"


def held_files(pid, folder):
    """The names of the files in a folder that a process has open or mapped."""
    names = Path(f"/proc/{pid}/maps").read_text().split()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            names.append(os.readlink(link).removesuffix(" (deleted)"))
        except FileNotFoundError:
            pass
    return {Path(name).name for name in names if name.startswith(f"{folder}/")}


class Procession(Behaviour):
    backends = MONITORED

    def begin(self, *words, **options):
        self.folder = harness.scratch()
        self.total = 0
        self.tracer = self.launch(words, [harness.build("procession.c", flags=["-g"]), self.folder],
                                  wrapper=LIMITED, **options)
        self.march(0, "keep")

    def march(self, count, how):
        self.tracer.send(f"{count} {how}")
        self.tracer.out.expect("done")
        self.total += count

    def assert_all_stacks(self, trace):
        self.assertEqual(trace.values(), list(range(self.total)))
        self.assertTrue(trace.summary["lost_exact"], trace.stderr)
        for hit in trace.hits:
            own = [frame for frame in hit["stack"] if frame["file"] == hit["file"]]
            self.assertEqual([frame["symbol"] for frame in own], ["march", "main", "_start"], hit)


class Exact(Procession):
    def test_distinct_programs(self):
        self.begin("--stack", MARCH)
        self.march(COUNT, "keep")
        self.march(COUNT, "delete")
        self.assert_all_stacks(self.finish(self.tracer))

    @only("jump")
    @each(["keep", "delete"])
    def test_a_reader_that_stands_still(self, how):
        self.begin("--stack", MARCH)
        self.tracer.kill(signal.SIGSTOP)
        self.march(2 * COUNT, how)
        self.tracer.kill(signal.SIGCONT)
        self.assert_all_stacks(self.finish(self.tracer))

    @only("jump")
    def test_a_table_names_frames_whose_files_are_long_gone(self):
        self.begin("--stack", "--count", f"{MARCH}()")
        self.march(COUNT, "delete")
        rows = self.finish(self.tracer).of("count")
        tops = collections.Counter((row["stack"][0]["symbol"], row["stack"][1]["symbol"],
                                    Path(row["stack"][0]["source"]).name) for row in rows)
        self.assertEqual(tops, {("march", "main", "procession.c"): COUNT})

    @only("jump")
    def test_a_program_that_comes_back_has_the_same_site(self):
        self.begin("--stack", MARCH)
        self.march(40, "keep")
        self.march(40, "again")
        trace = self.finish(self.tracer)
        self.assert_all_stacks(trace)
        self.assertEqual(trace.sites["jump"], 1 + 40)


class Released(Procession):
    @only("jump")
    def test_deleted_files_are_let_go(self):
        self.begin("--stack", MARCH)
        self.march(30, "delete")
        self.march(1, "keep")
        command = next(pid for pid in harness.children(self.tracer.pid))
        monitor = int(procfs.status(command)["TracerPid"])
        for pid in monitor, self.tracer.pid:
            harness.wait_until(lambda: held_files(pid, self.folder) == {"kept-0"},
                               "only the idle file to be held")
        self.assert_all_stacks(self.finish(self.tracer))

    @only("jump")
    def test_a_probe_that_matched_only_in_a_file_that_is_gone(self):
        self.begin("usdt:deleted-0:procession:march")
        self.march(3, "delete")
        self.assertEqual(self.finish(self.tracer).values(), [0])

    @only("tracefs")
    def test_stacks_from_a_probe_in_libc(self):
        self.begin("--stack", "uprobe:libc:exit()")
        self.march(COUNT, "keep")
        harness.wait_until(lambda: len(held_files(self.tracer.pid, self.folder)) < 20,
                           "the files to be closed")
        callers = [hit["stack"][-1]["symbol"] for hit in self.finish(self.tracer).hits]
        self.assertEqual(callers, ["_start"] * (COUNT + 1))

    @only("tracefs")
    @each(["keep", "delete"])
    def test_files_that_were_armed_late(self, how):
        self.begin("-v", MARCH, env={"LINGER": "1"})
        for number in range(20):
            self.tracer.send(f"1 {how}")
            self.tracer.err.expect(rf"at 0x.*-{number}: uprobe")
            self.tracer.send("go")
            self.tracer.out.expect("done")
        self.assertLess(len(held_files(self.tracer.pid, self.folder)), 15 if how == "keep" else 2)
        self.assertEqual(self.finish(self.tracer).values(), list(range(20)))
