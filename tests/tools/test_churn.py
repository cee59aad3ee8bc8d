"""Attach, change probes and detach, over and over, against a target that checks all that it does."""

import collections
import os
import re

import harness
import procfs
import stress

# Memory that is touched for the first time late in a run: stacks, the heap's edge, moved code.
SLACK_KIB = 1024


def usage(pid):
    status = procfs.status(pid)
    return {"descriptors": len(procfs.descriptors(pid)),
            "kib": int(status["RssAnon"].split()[0]) + int(status["RssShmem"].split()[0]),
            "ours": sum("sdtrace" in m.path and "memfd" in m.path for m in procfs.mappings(pid)),
            "mappings": len(procfs.mappings(pid))}


class Churn(stress.Stress):
    def assert_flat(self, early, late):
        self.assertEqual(late["descriptors"], early["descriptors"])
        self.assertLessEqual(late["kib"], early["kib"] + SLACK_KIB)
        # An arena for each distant group of files, the kernel's own pages, and the C library's.
        # Each may have to hold the plan in force and the next one.
        self.assertLessEqual(late["ours"], 8)
        self.assertLessEqual(late["mappings"], early["mappings"] + 12)

    def test_cycles(self):
        cycles = int(os.environ.get("SDTRACE_STRESS_CYCLES", 10000)) if stress.LONG else \
            8 if self.in_kernel or harness.EMULATED else 60
        batch = stress.size(cycles // 4, 10)
        target = stress.Churn(self, 64, "wild")
        host = target.host(self.seed())
        early = None
        for done in range(batch, cycles + 1, batch):
            totals = target.cycle(host, batch)
            target.assert_clean()
            late = usage(target.pid), usage(host.pid), totals["heap"]
            early = early or done * 4 >= cycles and late
            target.ask("progress")
            self.orphans_are_gone()

        self.assert_flat(early[0], late[0])
        self.assertLessEqual(late[2], early[2] + 8192, "the host's heap")
        # A sanitizer holds on to what is freed, and looks for leaks by itself.
        if totals["heap"]:
            self.assert_flat(early[1], late[1])
        self.assertEqual(late[1]["descriptors"], early[1]["descriptors"])
        self.assertGreater(totals["hits"], 0)
        host.close_input()
        self.assertEqual(host.wait(), 0, host.stderr)
        target.assert_ends_well()
        warnings = collections.Counter(re.sub(r"/\S+|\d+", "_", line) for line in
                                       re.findall("^warning: (.*)", host.stdout, re.MULTILINE))
        self.report(f"{totals}; target {early[0]} -> {late[0]}; host {early[1]} -> {late[1]}; "
                    f"warnings {dict(warnings)}")
