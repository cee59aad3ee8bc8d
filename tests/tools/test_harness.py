"""The harness itself: which skips fail, which targets are shared, and which variants run."""

import os
import subprocess
import sys
import unittest
from pathlib import Path

import behaviour
import harness

HERE = Path(__file__).resolve().parent
LIST = harness.SOURCE / "tests" / "skips.txt"

SKIPPING = '''
import unittest

class One(unittest.TestCase):
    def test_it(self):
        self.skipTest("there is no moon")

class Whole(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise unittest.SkipTest("there is no moon")

    def test_it(self):
        pass

class Part(unittest.TestCase):
    def test_it(self):
        with self.subTest("night"):
            self.skipTest("there is no moon")
'''


def script(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def run(*argv: object, **settings: object) -> subprocess.CompletedProcess:
    """Runs a command without the settings of the run that this test is a part of."""
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith("SDTRACE_TEST_")}
    return subprocess.run(list(map(str, argv)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, timeout=harness.DEADLINE,
                          env=inherited | {name: str(value) for name, value in settings.items()})


class Skips(unittest.TestCase):
    def setUp(self) -> None:
        self.dir = harness.scratch()
        (self.dir / "moon.py").write_text(SKIPPING)

    def listing(self, line: str) -> Path:
        (self.dir / "skips.txt").write_text(f"# A comment.\n\n{line}\n")
        return self.dir / "skips.txt"

    def python(self, *argv: object, **settings: object) -> subprocess.CompletedProcess:
        return run(sys.executable, "-B", *argv, PYTHONPATH=self.dir, **settings)

    def assert_refused(self, done: subprocess.CompletedProcess, reason: str) -> None:
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertRegex(done.stdout, f"was skipped, which .* does not allow: .*{reason}")

    def test_without_a_list_a_skip_is_a_skip(self) -> None:
        self.assertEqual(self.python(HERE / "run.py", "moon").returncode, 77)

    def test_a_listed_skip_is_a_skip(self) -> None:
        done = self.python(HERE / "run.py", "moon",
                           SDTRACE_TEST_SKIPS=self.listing("* *moon.* no moon"))
        self.assertEqual(done.returncode, 77, done.stdout)

    def test_a_test_a_class_and_a_subtest_fail_unless_listed(self) -> None:
        for name in ("One", "Whole", "Part"):
            self.assert_refused(self.python(HERE / "run.py", f"moon.{name}",
                                            SDTRACE_TEST_SKIPS=LIST), "there is no moon")

    def test_the_machine_the_name_and_the_reason_must_all_match(self) -> None:
        for line in ("vax moon.* no moon", "* sun.* no moon", "* moon.* no sun"):
            self.assert_refused(self.python(HERE / "run.py", "moon.One",
                                            SDTRACE_TEST_SKIPS=self.listing(line)), "no moon")

    def test_a_backend_that_breaks_its_own_check_fails(self) -> None:
        harness.need_root("have the kernel's backends checked")
        script(self.dir / "bin/sdt-trace", 'echo "$3  does not work: it is broken"; exit 1')
        argv = [HERE / "run.py", "test_family.Children.test_generations_on_tracefs"]
        self.assertEqual(self.python(*argv, SDTRACE_BUILD=self.dir).returncode, 77)
        self.assert_refused(self.python(*argv, SDTRACE_BUILD=self.dir, SDTRACE_TEST_SKIPS=LIST),
                            "tracefs  does not work")

    def unit_programs(self) -> None:
        script(self.dir / "tests/unit/test_sun", "exit 0")
        script(self.dir / "tests/unit/test_moon", "echo there is no moon; exit 77")

    def test_a_unit_test_under_ctest(self) -> None:
        self.unit_programs()
        (self.dir / "CTestTestfile.cmake").write_text(
            "add_test(unit/moon tests/unit/test_moon)\n"
            "set_tests_properties(unit/moon PROPERTIES SKIP_RETURN_CODE 77)\n")
        report = self.dir / "report.xml"
        done = run(harness.need("ctest"), "--test-dir", self.dir, "--output-junit", report)
        self.assertEqual(done.returncode, 0, done.stdout)
        argv = [HERE / "skips.py", report]
        self.assert_refused(self.python(*argv, SDTRACE_TEST_SKIPS=LIST), "no moon")
        done = self.python(*argv, SDTRACE_TEST_SKIPS=self.listing("* unit/moon no moon"))
        self.assertEqual(done.returncode, 0, done.stdout)

    def test_both_kinds_in_the_suite_of_a_guest(self) -> None:
        self.unit_programs()
        argv = [HERE.parent / "guest/suite.py", "unit", "moon.One"]
        done = self.python(*argv, SDTRACE_BUILD=self.dir)
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertIn("2 skipped\n1 passed, 0 failed", done.stdout)
        done = self.python(*argv, SDTRACE_BUILD=self.dir, SDTRACE_TEST_SKIPS=LIST)
        self.assert_refused(done, "no moon")
        self.assertIn("0 skipped\n1 passed, 2 failed", done.stdout)


class SharedTargets(unittest.TestCase):
    """The compiler is a shell that writes its own pid, which tells one run from another."""

    def twice(self, more: str = "") -> list[Path]:
        outputs = [harness.scratch() / "target" for _ in range(2)]
        return [harness.compile_once(["sh", "-c", f'echo $$ >"$0"; {more}', output], output)
                for output in outputs]

    def test_a_second_build_is_a_copy_of_the_first(self) -> None:
        first, second = self.twice()
        self.assertEqual(first.read_text(), second.read_text())
        self.assertFalse(first.samefile(second))

    def test_not_with_a_scratch_input_or_a_second_output(self) -> None:
        for more in (f": {harness.scratch()}/input.c", ': >"$0.dwo"'):
            first, second = self.twice(more)
            self.assertNotEqual(first.read_text(), second.read_text())


class Variants(unittest.TestCase):
    def test_spreading_keeps_every_case_and_every_backend(self) -> None:
        for cases in (["a"], ["a", "b"], list("abcdefg")):
            pairs = behaviour.pairs(cases, behaviour.USUAL, spread=True)
            self.assertEqual(list(map(set, zip(*pairs))), [set(cases), set(behaviour.USUAL)])
            self.assertEqual(len(pairs), max(len(cases), 3))
            self.assertEqual(len(behaviour.pairs(cases, behaviour.USUAL, spread=False)),
                             3 * len(cases))
