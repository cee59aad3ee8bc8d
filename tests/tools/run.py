#!/usr/bin/env python3
"""usage: run.py [-k PATTERN] [-f] test_FILE[.CLASS[.TEST]]...

Exits with 77 if nothing failed but something was skipped, so a skip never looks like a pass.
SDTRACE_BUILD names the build tree; the default is build/.
"""

import sys
import unittest

sys.dont_write_bytecode = True
result = unittest.main(module=None, exit=False, verbosity=2).result
if not result.wasSuccessful() or not (result.testsRun or result.skipped):
    sys.exit(1)
sys.exit(77 if result.skipped else 0)
