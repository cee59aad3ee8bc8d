"""Signals in the middle of hits, and signals that are the target's own business."""

import signal

import harness
import procfs
import puppet as puppets
from behaviour import MONITORED, each, only
from puppet import GUARDED, PuppetBehaviour

WORDS = ["0", "1 and some more", "2 and much more than the others"]


class Storms(PuppetBehaviour):
    backends = MONITORED

    def check(self, scenario, *options):
        """Returns the summary, and the least and the most that can have fired."""
        program = harness.build("signals.c", flags=["-pthread", "-fexceptions"])
        trace = self.trace([*options, "--count", "test:storm(arg0, word=str(arg1), arg2)",
                            "test:after()"], [program, scenario], may_lose=True)
        self.assert_native(trace)
        begun, finished, final = map(int, trace.stdout.split())
        self.final_hits_missing = final
        for row in trace.of("count"):
            if row["probe"] == "test:after":
                self.final_hits_missing -= row["count"]
            else:
                kind = row["args"]["arg0"]
                self.assertIn(kind, range(len(WORDS)), "a torn record")
                self.assertEqual(row["args"], {"arg0": kind, "word": WORDS[kind], "arg2": ~kind})
        return trace.summary, finished + final, begun + final

    @each(["storm", "alternate-stack", "queued", "own-traps"])
    def test_nothing_is_lost_in(self, scenario):
        summary, least, most = self.check(scenario, "--lossless")
        self.assertEqual((summary["hits"], summary["lost"]), (least, 0))
        self.assertEqual(least, most)

    def test_loss_is_exact_in_a_storm(self):
        summary, fired, _ = self.check("storm", "--buffer", "4096")
        self.assertEqual(summary["hits"] + summary["lost"], fired)

    @each(["longjmp", "cancellation", "fork"])
    def test_a_hit_is_cut_into_by(self, scenario):
        summary, least, most = self.check(scenario, "--lossless")
        self.assertGreaterEqual(summary["hits"], least)
        self.assertLessEqual(summary["hits"] + summary["lost"], most)
        self.assertEqual(self.final_hits_missing, 0)


class Dispositions(PuppetBehaviour):
    @staticmethod
    def signal_state(pid):
        status = procfs.status(pid)
        return {key: status[key] for key in ("SigBlk", "SigIgn", "SigCgt")}

    @each({"default": [], "changed": ["env", "--ignore-signal=INT,HUP,CHLD,PIPE",
                                      "--block-signal=USR1,CHLD"]})
    def test_a_command_inherits_what_it_would_untraced(self, wrapper):
        untraced = self.puppet(*wrapper, puppets.program())
        traced = self.launch_puppet([GUARDED], wrapper=wrapper)
        fired = traced.fire(2)
        self.assertEqual(self.signal_state(traced.pid), self.signal_state(untraced.pid))
        self.assertEqual(procfs.descriptors(traced.pid), procfs.descriptors(untraced.pid))
        self.assertEqual(procfs.environment(traced.pid), procfs.environment(untraced.pid))
        self.assertEqual(self.finish(traced.process).values(), fired)

    @only("jump")
    def test_jumps_leave_blocked_and_ignored_traps_alone(self):
        """The kernel resets SIGTRAP on any trap, so neither hits nor dlopen may take one."""
        puppet = self.launch_puppet([GUARDED, "test:plugin"])
        puppet.ask(f"ignore {signal.SIGTRAP:d}")
        puppet.ask("block")
        before = self.signal_state(puppet.pid)
        fired = puppet.fire(3)
        puppet.load(puppets.plugin())
        self.assertEqual(puppet.call(1), 1)
        self.assertEqual(self.signal_state(puppet.pid), before)
        self.assertEqual(self.finish(puppet.process).values(probe=GUARDED), fired)

    def test_attach_and_detach_keep_masks_and_pending_signals(self):
        puppet = self.puppet()
        puppet.ask(f"ignore {signal.SIGTRAP:d}")
        puppet.ask("block")
        puppet.process.kill(signal.SIGUSR1)
        before = self.signal_state(puppet.pid), procfs.status(puppet.pid)["ShdPnd"]
        self.detach(self.attach([GUARDED], puppet.pid))
        self.assertEqual((self.signal_state(puppet.pid), procfs.status(puppet.pid)["ShdPnd"]),
                         before)
        self.assert_clean(puppet)
