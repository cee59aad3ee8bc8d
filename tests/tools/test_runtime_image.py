"""The build refuses a runtime that could not work in a target, and says why."""

import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, SOURCE, need

BUILT = BUILD / "lib/runtime"

# entry.S needs a routine of this name.
ROUTINE = """
#include "runtime/routines/routine.h"
{outside}
ROUTINE(check_load) {{ {body}; return true; }}
"""


class Image(unittest.TestCase):
    def build(self, body, outside=""):
        """What the build said, and whether it wrote an image."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "trial.c").write_text(ROUTINE.format(outside=outside, body=body))
            done = subprocess.run(
                [need("cmake"), f"-DTOOLS={BUILT}/tools.cmake", f"-DROUTINES={folder}",
                 f"-DOUTPUT={folder}/out", "-P", SOURCE / "lib/runtime/build_image.cmake"],
                capture_output=True, text=True, timeout=120)
            written = Path(folder, "out/image.c").exists()
        self.assertEqual(done.returncode == 0, written, done.stderr)
        return " ".join(done.stderr.split()), written

    def assert_refused(self, reason, body, outside=""):
        said, written = self.build(body, outside)
        self.assertFalse(written)
        self.assertRegex(said, reason)

    def test_a_sound_routine_is_taken(self):
        self.assertEqual(self.build("call->last = table[call->held]",
                                    "static const uint64_t table[] = {3, 1, 4};"), ("", True))

    def test_the_real_routines_fit_with_other_compilers(self):
        tools = (BUILT / "tools.cmake").read_text()
        for compiler in "clang", "clang-19":
            with self.subTest(compiler), tempfile.TemporaryDirectory() as folder:
                Path(folder, "tools.cmake").write_text(
                    f'{tools}\nset(COMPILER "{need(compiler)}")\nset(COMPILER_ID Clang)\n')
                done = subprocess.run(
                    [need("cmake"), f"-DTOOLS={folder}/tools.cmake", f"-DOUTPUT={folder}/out",
                     f"-DROUTINES={SOURCE}/lib/runtime/routines",
                     "-P", SOURCE / "lib/runtime/build_image.cmake"],
                    capture_output=True, text=True, timeout=120)
                self.assertEqual(done.returncode, 0, done.stderr)

    def test_too_large(self):
        self.assert_refused(r"the runtime takes \d+ bytes, which is more than RUNTIME_MAX_SIZE",
                            "call->last = table[call->held]",
                            "static const uint8_t table[16000] = {1, 2};")

    def test_too_much_stack(self):
        self.assert_refused(r"runtime_check_load takes \d+ bytes of stack",
                            "volatile uint8_t room[200]; room[call->held] = 1; "
                            "call->last = room[call->last]")

    def test_a_stack_without_a_bound(self):
        self.assert_refused("runtime_check_load has no fixed size",
                            "system_call(0, (uintptr_t)__builtin_alloca(call->held), 0, 0, 0)")

    def test_a_call(self):
        self.assert_refused("twice.* was not inlined", "call->last = twice(call->last)",
                            "__attribute__((noinline)) static uint64_t twice(uint64_t n) "
                            "{ return 2 * n; }")

    def test_a_library_function(self):
        self.assert_refused("undefined .*getpid.* can use no library",
                            "call->last = (uint64_t)getpid()", "int getpid(void);")

    def test_a_variable(self):
        self.assert_refused("has a variable", "call->last = count++", "static uint64_t count;")

    def test_a_relocation(self):
        self.assert_refused("needs a relocation", "call->last = (uintptr_t)names[call->held]",
                            'static const char *const names[] = {"one", "two", "three"};')

    def test_the_routines_leave_alone_what_nobody_saves(self):
        # That is the shadow stack, the vector registers and the program's direction flag.
        listing = subprocess.run(
            [need("objdump"), "-d", "--no-show-raw-insn", BUILT / "image/0x100000.elf"],
            capture_output=True, text=True, check=True, timeout=120).stdout
        code = listing[listing.index("<runtime_enter>:"):listing.index("<runtime_constants>:")]
        instructions = re.findall(r"^ +[0-9a-f]+:\t([^<\n]*)", code, re.MULTILINE)
        self.assertGreater(len(instructions), 300)
        forbidden = re.compile(r"^(call|ret|blr?\b|endbr|pac|aut|(rep.? )?(stos|cmps|lods))"
                               r"|%([xyz]mm|st|fs)|[\t {][vqz]\d+\b")
        self.assertEqual([one for one in instructions if forbidden.search(one)], [])
        # copy_words() looks which way the flag points before its one string move.
        self.assertEqual(sum("rep movs" in one for one in instructions),
                         sum("scas" in one for one in instructions))
