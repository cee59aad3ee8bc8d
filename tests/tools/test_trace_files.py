"""-f: probes from a file. The shipped ones meet their programs in test_cookbook.py."""

import shutil

import harness
from test_trace_cli import OWN_FAILURE, Case, of, talker

PROBES = """\
# Größe: a comment with a " in it
test:text(s=str(arg0)) if s == "a # \\" #" || s == "b\u00a0"   # and one after a probe

\t--raise test:real
  test:text(n=arg1)\u00a0if\u00a0n == 1\u00a0
"""


class ProbeFiles(Case):
    def write(self, contents, name="my.probes"):
        (self.dir / name).write_bytes(contents)
        return name

    def test_as_editors_save_them(self):
        command = self.saying([b'a # " #', b"c", "b\u00a0".encode(), b"other"])
        for name, text in {
            "plain": PROBES, "no last newline": PROBES.rstrip("\n"),
            "windows": "\ufeff" + PROBES.replace("\n", "\r\n"), "cr": PROBES.replace("\n", "\r"),
        }.items():
            with self.subTest(name):
                hits = of(self.records("test:bare", "-f", self.write(text.encode()), *command), "hit")
                self.assertEqual([(hit["index"], hit["args"]) for hit in hits],
                                 [(1, {"s": 'a # " #'}), (2, {"n": 1}), (1, {"s": "b\u00a0"})])

    def test_errors_name_the_file_and_the_line(self):
        for contents, words in [
            (b"# one\r\n\r\n  test:tick(arg0 arg1)\r\n", "my.probes:3: column 18 "),
            (b"test:bare\ntest:tock\n", "my.probes:2: no marker matches test:tock"),
            (b"test:bare\n--count\n", "my.probes:2: --count belongs on the command line"),
            (b"test:bare\n--raise\n", "my.probes:2: "),
            (b"# nothing\n", "my.probes has no probes"), (b"", "my.probes has no probes"),
            ("test:bare\n".encode("utf-16"), "save it as UTF-8"),
        ]:
            with self.subTest(contents):
                done = self.trace("-f", self.write(contents), "--", talker(), "ticks", 0, 1,
                                  status=OWN_FAILURE)
                self.assertIn(words, done.stderr)

    def test_files_that_cannot_be_read(self):
        shipped = sorted(p.stem for p in (harness.SOURCE / "tools/sdt-trace/probes").iterdir())
        for name, words in [("pyhton", "the shipped ones are " + ", ".join(shipped)),
                            ("./python", "./python: No such file or directory\n"),
                            ("/", "Is a directory"), ("/dev/zero", "NUL bytes")]:
            self.assertIn(words, self.trace("-f", name, "--", "true", status=OWN_FAILURE).stderr)

    def test_a_file_here_hides_a_shipped_one_but_a_program_does_not(self):
        command = ["-f", self.write(b"test:bare\n", "cxx"), "--", talker(), "ticks", 0, 1]
        self.assertEqual(self.records(*command)[-1]["hits"], 1)
        (self.dir / "cxx").chmod(0o755)
        self.assertIn("cxx.probes:", self.trace(*command, status=OWN_FAILURE).stderr)

    def test_shipped_files_move_with_the_program(self):
        moved = self.dir / "moved"
        (moved / "share/sdtrace").mkdir(parents=True)
        (moved / "share/sdtrace/mine.probes").write_text("test:bare\n")
        (moved / "bin").mkdir()
        (self.dir / "link").symlink_to(shutil.copy(harness.tool("sdt-trace"), moved / "bin"))
        done = self.call(["./link", "-f", "mine", "--", talker(), "ticks", 0, 1],
                         env={"LD_LIBRARY_PATH": str(harness.prefix() / "lib")})
        self.assertIn("1 hit,", done.stderr)
