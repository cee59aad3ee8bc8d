#!/usr/bin/env python3
"""Runs a fuzz target on its seeds and on the inputs that once broke it.

Usage: replay.py TARGET PROGRAM
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import seeds

target, program = sys.argv[1:]
with tempfile.TemporaryDirectory() as folder:
    inputs = seeds.write(target, Path(folder)) + sorted(seeds.HERE.glob(f"findings/{target}/*"))
    sys.exit(subprocess.run([program, *inputs], check=False).returncode != 0)
