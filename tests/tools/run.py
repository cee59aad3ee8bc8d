#!/usr/bin/env python3
"""usage: run.py [-k PATTERN] [-f] test_FILE[.CLASS[.TEST]]...

Exits with 77 if nothing failed but something was skipped, so a skip never looks like a pass.
SDTRACE_BUILD names the build tree; the default is build/.
SDTRACE_TEST_SKIPS names a list of skips, and makes any other a failure.
SDTRACE_TEST_VERDICTS names a file for the tests that passed, failed and were skipped, as JSON.
"""

import json
import os
import sys
import unittest

sys.dont_write_bytecode = True

import skips


class Result(unittest.TextTestResult):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.passed = []

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passed.append(test)

    def addSkip(self, test, reason):
        if complaint := skips.complaint(test.id(), reason):
            self.addError(test, (AssertionError, AssertionError(complaint), None))
        else:
            super().addSkip(test, reason)

    def verdicts(self):
        failed = [test for test, _ in self.failures + self.errors] + self.unexpectedSuccesses
        tests = dict(passed=self.passed, failed=failed, skipped=[test for test, _ in self.skipped])
        return {verdict: [test.id() for test in tests[verdict]] for verdict in tests}


class Runner(unittest.TextTestRunner):
    resultclass = Result


result = unittest.main(module=None, exit=False, verbosity=2, testRunner=Runner).result
if path := os.environ.get("SDTRACE_TEST_VERDICTS"):
    with open(path, "w", encoding="utf-8") as file:
        json.dump(result.verdicts(), file)
if not result.wasSuccessful() or not (result.testsRun or result.skipped):
    sys.exit(1)
sys.exit(77 if result.skipped else 0)
