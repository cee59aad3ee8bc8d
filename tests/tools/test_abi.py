"""The libraries match the baselines in abi/, and scripts/abi tells a break from an addition."""

import re
import shutil
import subprocess

import harness

BASELINES = harness.SOURCE / "abi"

# They are in no function's type, so abidiff does not see them.
CONSTANTS = dict(SDTRACE_LOSSLESS=1, SDTRACE_NO_FOLLOW=2, SDTRACE_SYSTEM_CLOCK=4, SDTRACE_STACKS=8,
                 SDTRACE_ATTACH_NO_DESCENDANTS=1, SDTRACE_SPAWN_UNBLOCK_SIGNALS=1)


def member(name):
    return (rf" *<data-member [^>]*>\s*<var-decl name='{name}' [^>]*>\s*</data-member>\n")


class Abi(harness.Case):
    def setUp(self):
        super().setUp()
        harness.need("abidiff")
        if ".debug_info" not in self.call(["readelf", "-S", harness.tool("libsdtrace.so")]).stdout:
            self.skipTest("the build has no debug information")

    def check(self, *options):
        done = subprocess.run([harness.SOURCE / "scripts/abi", "-B", harness.BUILD, *options],
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              timeout=harness.DEADLINE)
        return done.returncode, done.stdout

    def against(self, *edits):
        """Compares the build with a past that differs from it by these substitutions."""
        shutil.copytree(BASELINES, self.dir, dirs_exist_ok=True)
        path = self.dir / "libsdtrace.abi"
        text = path.read_text()
        for pattern, replacement in edits:
            text, count = re.subn(pattern, replacement, text)
            self.assertGreater(count, 0, pattern)
        path.write_text(text)
        status, output = self.check("--baselines", self.dir)
        self.assertEqual(status, 1, output)
        updated = self.check("--baselines", self.dir, "--update")[0] == 0
        self.assertEqual(path.read_text() != text, updated)
        self.assertIn("has additions" if updated else "breaks programs", output)
        return "addition" if updated else "break"

    def test_the_build_matches(self):
        status, output = self.check()
        self.assertEqual(status, 0, output)

    def test_flags_keep_their_values(self):
        source = self.dir / "flags.c"
        source.write_text("#include <sdtrace.h>\n" + "".join(
            f'_Static_assert({name} == {value}, "");\n' for name, value in CONSTANTS.items()))
        harness.build(source, flags=["-c", f"-I{harness.SOURCE}/include"])

    def test_a_member_at_the_end(self):
        self.assertEqual(self.against(
            (member("has_several_threads"), ""),
            ("(name='sdtrace_stats' size-in-bits=)'384'", r"\1'320'")), "addition")

    def test_a_member_in_the_middle(self):
        self.assertEqual(self.against(
            (member("hits"), ""),
            (r"'192'(>\s*<var-decl name='filter_errors')", r"'128'\1")), "break")

    def test_a_new_enumerator(self):
        self.assertEqual(self.against((r"<enumerator name='SDTRACE_KIND_LINE'.*", "")), "addition")

    def test_an_enumerator_with_another_value(self):
        self.assertEqual(self.against((r"('SDTRACE_KIND_LINE' value=)'4'", r"\1'9'")), "break")

    def test_a_function_that_is_gone(self):
        self.assertEqual(self.against((r"sdtrace_wake\b", "sdtrace_nudge")), "break")

    def test_a_new_function_under_an_old_version(self):
        self.assertEqual(self.against(
            (r"<elf-symbol name='sdtrace_wake'.*", ""),
            (r"(?s)<function-decl name='sdtrace_wake'.*?</function-decl>", "")), "break")

    def test_a_new_parameter(self):
        self.assertEqual(self.against(
            (r"(<function-decl name='sdtrace_wake'.*)\s*<parameter .*", r"\1")), "break")
