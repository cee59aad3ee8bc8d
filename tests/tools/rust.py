"""Building the Rust targets."""

import functools
import subprocess
import unittest

import harness


@functools.cache
def build_rust(source, *flags):
    """Builds a file of tests/targets with -O, or skips if rustc does not take the flags."""
    output = harness.scratch() / (harness.TARGETS / source).stem
    done = subprocess.run([harness.need("rustc"), "-O", *flags, "-o", output,
                           harness.TARGETS / source], capture_output=True, text=True,
                          timeout=harness.DEADLINE)
    if done.returncode and ("unstable" in done.stderr or "rustup" in done.stderr):
        raise unittest.SkipTest(f"this rustc cannot build with {' '.join(flags)}")
    if done.returncode:
        raise AssertionError(done.stderr)
    return harness.give(output)
