"""$pid, $tid, $comm, $uid, $cpu, $errno and sym(), against what the target says of itself."""

import re

import harness
from behaviour import EVERY, MONITORED, Behaviour, each, only
from puppet import with_musl

NAMES = ("pid", "tid", "comm", "uid", "cpu", "errno")
ALL = f"(n=arg0, {', '.join(f'{name}=${name}' for name in NAMES)})"
LACKING = {"tracefs": {"uid", "errno"}, "perf": {"uid", "errno", "comm"}}


def program(*flags):
    return harness.build("identities.c", flags=["-pthread", *flags])


def said(trace):
    rows = [line.split() for line in trace.stdout.splitlines() if line[0].isdigit()]
    return [dict(zip(("n", *NAMES), (word if "-" in word[1:] else int(word) for word in row)))
            for row in rows]


class ThreadValues(Behaviour):
    def check(self, command, **options):
        trace = self.trace([f"test:who{ALL}"], command, **options)
        lacking = dict.fromkeys(LACKING.get(self.backend, ()))
        self.assertEqual(len(trace.hits), 9)
        self.assertEqual([hit["args"] for hit in trace.hits],
                         [row | lacking for row in said(trace)])
        for name in lacking:
            self.assertIn(f"{name} is unavailable: ", trace.stderr)
        return trace

    def test_each_is_the_threads_own_at_the_hit(self):
        self.assert_native(self.check([program()]))

    @only(*MONITORED)
    @each({"static": lambda: program("-static"), "musl": lambda: with_musl("identities.c")})
    def test_errno_of_another_library(self, build):
        self.assert_native(self.check([build()]))

    @only(*MONITORED)
    def test_the_user_is_that_of_its_namespace(self):
        trace = self.check([harness.need("unshare"), "--map-user=77", program()])
        self.assertEqual(set(trace.values("uid")), {77})

    @only("jump")
    def test_a_sandbox_that_kills_for_the_question_gets_breakpoints(self):
        self.check([program(), "sandboxes"])
        trace = self.check([harness.build("confine.c"), "kill:getcpu", program()])
        self.assertEqual(trace.sites["jump"], 0)

    @only("jump")
    def test_a_filter_that_cannot_be_read_is_tried(self):
        confine = harness.build("confine.c")
        self.assert_native(self.check([program()], wrapper=[confine, "kill:reboot"]))
        trace = self.check([program()], wrapper=[confine, "kill:getcpu"])
        self.assertEqual(trace.sites["jump"], 0)

    def test_filters(self):
        trace = self.trace(['test:who(n=arg0) if $comm ~ "worker-*" && $tid == $pid'], [program()])
        self.assertEqual(trace.values("n"), [1, 2, 7, 8])
        self.assertEqual(trace.summary["lost_exact"], not self.in_kernel)

    @only("jump")
    def test_a_thread_whose_every_hit_is_rejected_runs_on(self):
        trace = self.trace(["test:who if $tid == $pid"], [program(), "crowd"])
        self.assertEqual(trace.values(), [-1])
        self.assertLess(int(trace.stdout), 100, "stops in 1,000 hits")

    @only(*EVERY)
    def test_sym_names_code_and_data(self):
        file = harness.readable(program())
        trace = self.trace([f"usdt:{file}:test:where(name=sym(arg0))",
                            f'usdt:{file}:test:where() if sym(arg0) ~ "table*"'], [file])
        self.assertEqual(trace.values("name", index=0), re.findall("^at (.*)", trace.stdout, re.M))
        self.assertEqual(len(trace.select(index=1)), 1)
