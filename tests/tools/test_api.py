"""Runs the CUnit programs of tests/api on each backend."""

import harness
import puppet
from behaviour import Behaviour, each, only

PROGRAMS = {path.stem.removeprefix("test_"): path.stem
            for path in sorted((harness.SOURCE / "tests" / "api").glob("test_*.c"))}


class Api(Behaviour):
    @only("perf")
    def test_control(self):
        """The other programs expect processes that are not traced to be untouched."""
        self.run_program(PROGRAMS["control"])

    @each(PROGRAMS)
    def test_program(self, name):
        self.run_program(name)

    def run_program(self, name):
        program = harness.readable(harness.BUILD / "tests" / "api" / name)
        process = self.start([program], env={
            "BACKEND": self.backend, "PUPPET": puppet.program(), "PLUGIN": puppet.plugin(),
            "COROUTINES": harness.build("calls/coroutines.c", flags=["-O2", "-g"]),
            "TAILS": harness.build("calls/tails.c", flags=["-O2", "-pthread", "-rdynamic"]),
            "LEAKY": harness.build("answers/leaky.c", flags=["-g"]),
            "LD_LIBRARY_PATH": harness.prefix() / "lib"}, privileged=self.in_kernel)
        try:
            process.wait(drain=False)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{process.stdout}") from None
        process.out.finish()
        self.assertEqual(process.returncode, 0, process.stdout + process.stderr)
        self.assertEqual(process.stderr, "", "the library prints nothing")
