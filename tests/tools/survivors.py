"""The C programs of targets/survivors, and a probe on them that can only be a breakpoint."""

import harness
import machine

# Only a stopped thread shows the flags on x86-64. On aarch64 mix.h has the file rule jumps out.
FIELD = machine.pick(x86_64="(%rflags)", aarch64="()")


def build(name):
    flags = ["-pthread", "-Wl,-z,notext,-z,separate-code", "-fPIE", "-pie"]
    return harness.build(f"survivors/{name}.c", flags=flags)


def probe(program):
    return f"uprobe:{program}:mix{FIELD}"
