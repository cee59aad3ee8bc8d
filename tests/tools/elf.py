"""Markers as binutils sees them."""

import collections
import re
import subprocess

import harness

Note = collections.namedtuple("Note", "provider name address semaphore")


def binutils(*argv):
    return subprocess.run([harness.need(argv[0]), *argv[1:]], check=True, capture_output=True,
                          text=True, env={"LC_ALL": "C"}, timeout=harness.DEADLINE).stdout


def notes(path):
    pattern = r"Provider: (\S+)\s+Name: (\S+)\s+Location: (\w+), Base: \w+, Semaphore: (\w+)"
    found = re.findall(pattern, binutils("readelf", "-n", path))
    return [Note(provider, name, int(address, 16), int(semaphore, 16))
            for provider, name, address, semaphore in found]
