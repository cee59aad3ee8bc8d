"""Building the Rust targets."""

import functools
import unittest

import harness


@functools.cache
def build_rust(source, *flags):
    """Builds a file of tests/targets with -O, or skips if rustc does not take the flags."""
    output = harness.scratch() / (harness.TARGETS / source).stem
    try:
        return harness.compile_once([harness.need("rustc"), "-O", *flags, "-o", output,
                                     harness.TARGETS / source], output)
    except AssertionError as error:
        complaint = str(error).partition("\n")[2]
        if "unstable" in complaint or "rustup" in complaint:
            raise unittest.SkipTest(f"this rustc cannot build with {' '.join(flags)}") from error
        raise
