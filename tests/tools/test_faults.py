"""Fails one allocation or system call of a start in each trial, in the host or in the monitor.

The start then fails with the cause and leaves nothing behind, or it traces exactly. A run tries a
sample, which SDTRACE_STRESS_SEED picks; with SDTRACE_STRESS=1 it tries every call.
"""

import collections
import random
import sys

import harness
from behaviour import EVERY, Behaviour, each, only
from stress import LONG, SEED
from trial import NO_FAULT, Fault, run_trial

# The kernel takes tens of milliseconds to close an event.
SAMPLE = {"tracefs": 6, "perf": 6, "auto": 6, "ptrace": 40, "jump": 40}


def choose(calls, size):
    """Half of a sample is allocations. The rest goes by name, so rare calls get their turn."""
    counts = collections.Counter((side, call) for side, call, _ in calls)
    chance = random.Random(SEED)
    every = [Fault(*kind, number + 1) for kind in sorted(counts) for number in range(counts[kind])]
    if LONG:
        return chance.sample(every, len(every))
    allocations = [fault for fault in every if fault.call == "allocation"]
    others = sorted(kind for kind in counts if kind[1] != "allocation")
    return chance.sample(allocations, size // 2) + [Fault(*kind, chance.randint(1, counts[kind]))
                                                    for kind in chance.choices(others, k=size // 2)]


class Faults(Behaviour):
    backends = EVERY

    @each(["attach", "spawn"])
    def test_start(self, how):
        self.try_faults(self.backend, how)

    @only("tracefs")
    @each(["attach", "spawn"])
    def test_auto(self, how):
        self.try_faults("auto", how)

    def try_faults(self, backend, how):
        sound, trouble = run_trial(backend, how, NO_FAULT)
        self.assertEqual(trouble, "")
        outcomes = collections.Counter()
        for fault in choose(sound.calls, harness.scaled(SAMPLE[backend])):
            trial, trouble = run_trial(backend, how, fault)
            outcomes[trial.outcome] += 1
            with self.subTest(seed=SEED, **fault._asdict()):
                if trouble:
                    self.fail(trouble)
        print(f"{sum(outcomes.values())} faults: {dict(sorted(outcomes.items()))}", file=sys.stderr)
        self.assertLessEqual(outcomes["not reached"], sum(outcomes.values()) / 2)
