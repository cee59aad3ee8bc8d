"""sdt-trace itself: its options, formats and statuses. What it traces is tested elsewhere."""

import array
import fcntl
import os
import random
import re
import resource
import signal
import struct
import termios
import unicodedata

import harness
import machine
from answers import Session

OWN_FAILURE = 125
TALKER_STATUS = 7
COUNT_MAX_KEYS = 1_000_000
TEXT = "test:text(s=str(arg0))"
REORDERING = "\u061c\u200e\u200f\u2028\u2029\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"

HOSTILE = [
    b"",
    b'"\\',
    b"\x1b[2J\x1b]0;title\x07",
    b"a\nb\rc\td\x7f",
    "größe 日本 😀".encode(),
    "\x80\x9b31m\x85".encode(),
    REORDERING.encode(),
    b"\x9b",
    b"\xc0\xaf",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
    b"cut \xe2\x82",
    b"\xf0\x9f\x98 short",
    "\ufffd".encode(),
    b"%s%n",
    *(b"x" * at + bytes([byte]) + b"y" * 9 for at in range(9)
      for byte in b'\x01\x1f "\\~\x7f\x80\xff'),
]


def talker():
    return harness.build("talker.c")


def of(records, kind):
    return [record for record in records if record["type"] == kind]


class Case(harness.Case):
    def trace(self, *arguments, **options):
        return self.call([harness.tool("sdt-trace"), *arguments], **options)

    def launch(self, *arguments, **options):
        return self.start([harness.tool("sdt-trace"), *arguments], **options)

    def records(self, *arguments, **options):
        records = harness.json_lines(self.trace("--json", *arguments, **options).stdout)
        self.assertEqual(records[-1]["type"], "summary")
        return records

    def args(self, *arguments):
        return [hit["args"] for hit in of(self.records(*arguments), "hit")]

    def fields(self, *arguments):
        """The FIELDS column of each hit in text output."""
        lines = self.trace(*arguments).stdout.split("\n")
        return [line.split(None, 4)[4] for line in lines if " test:" in line]

    def saying(self, texts):
        path = self.dir / "texts"
        path.write_bytes(b"".join(struct.pack("=I", len(text)) + text for text in texts))
        return ["--", talker(), "texts", path]

    def running_talker(self):
        target = self.start([talker(), "echo"])
        target.out.expect("ready")
        return target

    def assert_harmless(self, output):
        output.encode()  # fails on the surrogates that stand for invalid UTF-8
        self.assertEqual([c for c in output if c != "\n" and
                          (unicodedata.category(c) == "Cc" or c in REORDERING)], [])


class CommandLine(Case):
    def test_help_names_every_option_of_the_manual(self):
        manual = (harness.SOURCE / "docs" / "sdt-trace.md").read_text()
        table = "".join(re.findall(r"^\| `-.*?\|", manual, re.MULTILINE))
        text = self.trace("--help").stdout
        self.assertEqual(set(re.findall(r"--[a-z-]+", text)), set(re.findall(r"--[a-z-]+", table)))
        self.assertIn("Examples:", text)

    def test_version(self):
        self.assertRegex(self.trace("--version").stdout, r"^sdt-trace \d+\.\d+\.\d+\n$")

    def test_each_mistake_gets_one_line(self):
        cases = [
            ([], "no probe"), (["--", "true"], "no probe"), (["a:b"], "nothing to trace"),
            (["a:b", "--"], "nothing to trace"), (["a:b", "true"], "-- COMMAND"),
            (["a:b", "-p", "4194305", "--", "true"], "not both"),
            (["--frob"], "unknown option --frob"), (["--json", "-vZ"], "unknown option -Z"),
            (["a:b", "-o"], "-o needs a value"), (["--raise"], "--raise needs a value"),
            (["--json=1"], "--json takes no value"), (["-b", "bpf"], "not 'bpf'"),
            (["--format", "xml"], "folded or perfetto"), (["-o", ""], "--output"),
            (["a:b", "-p", "4194305"], "4194305"), (["-c", "--latency"], "only one of"),
            (["--hist", "a", "--hist", "b"], "only one of"), (["--hist", ""], "a field's name"),
            (["--tree", "-c", "a:b", "--", "true"], "shows each hit"),
            (["--latency", "a:b", "a:c", "a:d", "--", "true"], "one for the end"),
            *((["--latency", probe, "--", "true"], "one uprobe:FUNCTION") for probe in
              ["a:b", "uretprobe:f", "uprobe:f+4", "uprobe:f+*(%rax)", "uprobe:./a:0x10"]),
        ]
        for option, values in {
            "-p": ["0", "-1", "1,,2", "1 0", "99999999999", ""],
            "-n": ["0", "-1", "1.5", " 1", "99999999999999999999"],
            "-d": ["0", "-1", "nan", "inf", "1s", "", "0x1", "99999999999999"],
            "--buffer": ["0", "1K", "2G", "8X", "8MM", "K", "18014398509481988K"],
            "--interval": ["0", "0.001", "1s"],
            "--top": ["0", "-1"],
            "--stack-size": ["8", "9M"],
            "--strsize": ["0", "2M", "-1"],
        }.items():
            cases += [([option, value], f"not '{value}'") for value in values]
        for arguments, words in cases:
            with self.subTest(arguments):
                done = self.trace(*arguments, status=OWN_FAILURE)
                self.assertRegex(done.stderr, r"\Asdt-trace: [^\n]+\n\Z")
                self.assertIn(words, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_options_may_follow_probes_but_not_the_command(self):
        done = self.trace("test:bare", "--buffer", "64KiB", "--format=json", "--",
                          talker(), "ticks", 0, 1, "--help", env={"POSIXLY_CORRECT": "1"})
        self.assertEqual(harness.json_lines(done.stdout)[-1]["hits"], 1)

    def test_a_caret_points_at_wrong_probe_text(self):
        fields = "".join(f"f{i}=arg0, " for i in range(20))
        for text in ["a:b(arg0, #)", "größe:日本(#)", "a:b(\targ0\n#)", f"a:b({fields}#{fields})"]:
            with self.subTest(text):
                done = self.trace("a:b", text, "--", "true", status=OWN_FAILURE)
                sentence, shown, caret = done.stderr.splitlines()
                self.assertIn(f"column {text.index('#') + 1} ", sentence)
                width = sum(1 + (unicodedata.east_asian_width(c) == "W")
                            for c in shown[:shown.index("#")])
                self.assertEqual(caret, " " * width + "^")

    def test_widths_do_not_depend_on_the_locale(self):
        """A watch and an ideograph are wide, and a virama and an accent take no column."""
        name = "\u231a\u65e5\u0915\u094de\u0301"
        for locale in "C", "C.UTF-8", "xx_XX.missing":
            with self.subTest(locale):
                done = self.trace(f"{name}:b(#)", "--", "true", status=OWN_FAILURE,
                                  env={"LC_ALL": locale})
                self.assertEqual(done.stderr.splitlines()[-1], " " * len("  WWWWke:b(") + "^")

    def test_a_wrong_command_line_spares_the_output_file(self):
        target = self.running_talker()
        kept = self.dir / "kept"
        kept.write_text("precious\n")
        harness.give(kept)
        for arguments, status in [
            (["a:b(", "--", "true"], OWN_FAILURE), (["a:b", "--frob"], OWN_FAILURE),
            (["a:b", "--", "no-such-command"], 127), (["test:tock", "-p", target.pid], OWN_FAILURE),
            ([f"usdt:{talker()}:test:tock", "--", talker()], OWN_FAILURE),
        ]:
            with self.subTest(arguments):
                self.trace("-o", kept, *arguments, status=status)
                self.assertEqual(kept.read_text(), "precious\n")

    def test_the_output_file_is_replaced(self):
        path = self.dir / "out"
        path.write_text("old\n" * 10000)
        done = self.trace("--json", "-o", harness.give(path), "test:bare", "--", talker(), "ticks",
                          0, 1)
        self.assertEqual(harness.json_lines(path.read_text())[-1]["hits"], 1)
        self.assertEqual(done.stdout, "")

    def test_the_command_does_not_run_without_its_output_file(self):
        done = self.trace("-o", "missing/out", "a:b", "--", "touch", "ran", status=OWN_FAILURE)
        self.assertIn("missing/out: No such file", done.stderr)
        self.assertFalse((self.dir / "ran").exists())


class Statuses(Case):
    def test_the_commands_own(self):
        cases = [("exit 42", 42, {"status": 42}), ("kill -USR1 $$", 138, {"signal": 10})]
        for ending, status, key in cases:
            records = self.records("test:bare", "--", "sh", "-c", f"{talker()} ticks 0 1; {ending}",
                                   status=status)
            self.assertLessEqual(key.items(), of(records, "exit")[-1].items())

    def test_a_command_that_cannot_be_found_or_run(self):
        (self.dir / "plain").write_text("")
        for command, status in [("no-such-command", 127), ("./missing", 127), ("./plain", 126),
                                ("/", 126)]:
            self.assertIn(command, self.trace("a:b", "--", command, status=status).stderr)

    def test_a_probe_that_never_matched_fails_after_the_summary(self):
        done = self.trace("--json", "test:bare", "test:tock", "--", talker(), "ticks", 0, 1,
                          status=OWN_FAILURE)
        self.assertEqual(harness.json_lines(done.stdout)[-1]["hits"], 1)
        self.assertIn("1 probe has no match yet", done.stderr)
        self.assertRegex(done.stderr, "test:tock; the nearest (is|are) test:tick")

    def test_a_running_process_is_checked_at_once_unless_told_to_wait(self):
        target = self.running_talker()
        done = self.trace("test:tock", "-p", target.pid, status=OWN_FAILURE)
        self.assertNotIn("sdt-trace: tracing", done.stderr)
        tracer = self.launch("--wait", "test:tock", "-p", target.pid, "-p", target.pid)
        tracer.err.expect("^sdt-trace: tracing 0 sites")
        tracer.kill(signal.SIGINT)
        self.assertEqual(tracer.wait(), OWN_FAILURE)
        self.assertIn("test:tick", tracer.stderr)

    def test_the_status_is_waited_for_after_a_limit(self):
        for prepare in [None, lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)]:
            records = self.records("-n", 1000, "--lossless", "test:tick", "--", talker(), "flood",
                                   status=TALKER_STATUS, preexec_fn=prepare)
            self.assertEqual([hit["args"]["arg0"] for hit in of(records, "hit")], list(range(1000)))
            self.assertEqual((records[-1]["hits"], records[-1]["lost"]), (1000, 0))

    def test_sigint_leaves_the_command_alone_and_a_later_sigterm_does_not(self):
        tracer = self.launch(TEXT, "--", talker(), "echo")
        tracer.out.expect("ready")
        tracer.kill(signal.SIGINT)
        tracer.err.expect("0 hits, 0 lost")
        tracer.kill(signal.SIGTERM)
        self.assertEqual(tracer.wait(), 128 + signal.SIGTERM)

    def test_an_ignored_sigint_detaches_and_stays_ignored_by_the_command(self):
        tracer = self.launch(TEXT, "--", talker(), "echo",
                             preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
        tracer.out.expect("ready")
        os.killpg(tracer.pid, signal.SIGINT)
        tracer.err.expect("0 hits, 0 lost")
        tracer.close_input()
        self.assertEqual(tracer.wait(), TALKER_STATUS)

    def test_closed_standard_descriptors_stay_closed(self):
        script = f"{talker()} ticks 3 1; cd /proc/$$/fd && ! test -e 0 -o -e 1 -o -e 2"
        self.trace("--json", "-o", "out", "test:tick", "--", "sh", "-c", script,
                   preexec_fn=lambda: os.closerange(0, 3))
        self.assertEqual(harness.json_lines((self.dir / "out").read_text())[-1]["hits"], 3)


class BrokenOutput(Case):
    FLOOD = ["--lossless", "test:tick", "--"]

    def check_detached(self, done, cause):
        self.assertEqual(done.stderr.count(cause), 1, done.stderr)
        self.assertIn("released", done.stderr)

    def test_a_closed_pipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        done = self.trace(*self.FLOOD, talker(), "flood", stdout=writer, status=OWN_FAILURE)
        self.check_detached(done, "Broken pipe")

    def test_a_full_disk(self):
        done = self.trace("-o", "/dev/full", *self.FLOOD, talker(), "flood", status=OWN_FAILURE)
        self.check_detached(done, "/dev/full: No space left")

    def stall(self, *options, blocking=True):
        """Starts a trace into a pipe, and returns once that is full."""
        reader, writer = os.pipe()
        os.set_blocking(writer, blocking)
        room = fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, resource.getpagesize())
        tracer = self.launch("--json", *options, *self.FLOOD, talker(), "flood", stdout=writer)
        os.close(writer)
        held = array.array("i", [0])
        harness.wait_until(
            lambda: not fcntl.ioctl(reader, termios.FIONREAD, held) and held[0] > room // 2,
            "the pipe to fill")
        return tracer, os.fdopen(reader, "rb", buffering=0)

    def check_complete(self, tracer, pipe):
        tracer.err.expect("released")
        output = harness.Stream(pipe)
        self.assertEqual(tracer.wait(), TALKER_STATUS)
        output.finish()
        records = harness.json_lines(output.text)
        self.assertEqual([hit["args"]["arg0"] for hit in of(records, "hit")],
                         list(range(records[-1]["hits"])))

    def test_the_duration_ends_while_nobody_reads(self):
        self.check_complete(*self.stall("--buffer", "4K", "-d", "0.5"))

    def test_a_signal_detaches_while_nobody_reads(self):
        for blocking in [True, False]:
            tracer, pipe = self.stall("--buffer", "4K", blocking=blocking)
            tracer.kill(signal.SIGINT)
            self.check_complete(tracer, pipe)

    def test_later_signals_give_up_on_the_output(self):
        tracer, pipe = self.stall("--buffer", "4K")
        self.addCleanup(pipe.close)
        harness.wait_until(lambda: tracer.ended() or tracer.kill(signal.SIGINT),
                           "sdt-trace to give up")
        self.assertEqual(tracer.wait(), OWN_FAILURE)
        self.check_detached(tracer, "cannot write")


class Json(Case):
    def test_the_shape_of_a_trace(self):
        records = self.records("-b", "jump", "test:bare", "test:ti*(i=arg0)", "test:tick()",
                               "--raise", "test:real", "--", talker(), "ticks", 1, 1)
        hits = sorted(of(records, "hit"), key=lambda hit: hit["index"])
        self.assertEqual([(hit["index"], hit["probe"], hit["args"]) for hit in hits],
                         [(0, "test:bare", {}), (1, "test:tick", {"i": 0}), (2, "test:tick", {})])
        self.assertEqual(set(hits[0]),
                         {"type", "time", "pid", "tid", "probe", "index", "file", "args"})
        self.assertEqual(hits[0]["file"], str(talker()))
        listed = self.call([harness.tool("sdt-list"), "--json", talker()])
        sites = sum(site["name"] in ("bare", "tick") for site in harness.json_lines(listed.stdout))
        self.assertEqual(records[-1], {
            "type": "summary", "backend": "jump", "hits": 3, "lost": 0, "lost_exact": True,
            "filter_errors": 0,
            "sites": {"jump": sites, "breakpoint": 0, "uprobe": 0, "refused": 0}})

    def test_numbers_are_exact(self):
        args = self.args(
            "test:integers(arg0, arg1, arg2, arg3, a=hex(arg1), b=hex(arg2), c=hex(arg3))",
            "test:real(x=f64(*arg0))", "--", talker(), "numbers")
        self.assertEqual(list(args[0].values()),
                         [-2**63, 2**64 - 1, -1, 0, "0x" + "f" * 16, "0xff", "0x0"])
        self.assertEqual([repr(hit["x"]) for hit in args[1:]],
                         [repr(x) for x in (0.1, -2.0, 1e300, 5e-324, 1 / 3, "nan", "inf", "-inf")])

    def test_numbers_of_every_length_read_back(self):
        chance = random.Random(2)
        integers = [10**power + step for power in range(20) for step in (-1, 0, 1)]
        integers += [chance.getrandbits(bits) for bits in range(1, 65) for _ in range(8)]
        args = self.args("test:text(u=u64(*arg0), i=i64(*arg0))",
                         *self.saying(struct.pack("=Q", n) for n in integers))
        self.assertEqual(args, [{"u": n, "i": n - (n >> 63 << 64)} for n in integers])
        reals = [-0.0] + [sign * n / 10**chance.randrange(12) for n in integers for sign in (1, -1)]
        args = self.args("test:text(x=f64(*arg0))",
                         *self.saying(struct.pack("=d", x) for x in reals))
        self.assertEqual([repr(hit["x"]) for hit in args], list(map(repr, reals)))

    def test_any_bytes_decode_as_python_decodes_them(self):
        chance = random.Random(1)
        alphabet = b'ab"\\\x01\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xe2\xed\xef\xf0\xf4\xf5'
        texts = HOSTILE + [
            bytes(chance.choices(alphabet, k=chance.randrange(24))) for _ in range(3000)
        ]
        done = self.trace("--json", "--lossless", "test:text(s=str(arg0), b=buf(arg0, arg1))",
                          *self.saying(texts))
        self.assert_harmless(done.stdout)
        hits = of(harness.json_lines(done.stdout), "hit")
        self.assertEqual([hit["args"] for hit in hits],
                         [{"s": text.decode(errors="replace"), "b": text.hex()} for text in texts])
        self.assertEqual(
            [hit.get("lossy") for hit in hits],
            [None if text.decode(errors="replace").encode() == text else ["s"] for text in texts])

    def test_cut_and_unavailable_fields_are_marked(self):
        records = self.records("--strsize", 4, "test:text(s=str(arg0), bad=*arg1, none=arg5)",
                               *self.saying([b"abc", b"abcdefgh"]))
        whole, cut = of(records, "hit")
        self.assertNotIn("truncated", whole)
        self.assertEqual(cut["args"], {"s": "abcd", "bad": None, "none": None})
        self.assertEqual(cut["truncated"], ["s"])
        self.assertEqual(list(cut["errors"]), ["bad", "none"])
        self.assertIn("0x8", cut["errors"]["bad"])

    def test_a_line_larger_than_a_batch(self):
        self.assertEqual(self.args("--strsize", "128K", TEXT, *self.saying([b"\x01" * 100000])),
                         [{"s": "\x01" * 100000}])

    def test_output_is_flushed_when_the_target_is_silent(self):
        target = self.running_talker()
        tracer = self.launch("--json", TEXT, "-p", target.pid)
        tracer.err.expect("^sdt-trace: tracing")
        for word in ["one", "two"]:
            target.send(word)
            self.assertEqual(harness.json_lines(tracer.out.line())[0]["args"], {"s": word})
        target.close_input()
        self.assertEqual(tracer.wait(), 0)


class Text(Case):
    def test_columns_line_up(self):
        done = self.trace("test:integers", "test:real", "--", talker(), "numbers")
        header, *lines = done.stdout.splitlines()
        self.assertEqual(header.split(), ["TIME", "PID", "TID", "PROBE", "FIELDS"])
        heads = list(re.finditer(r"\S+", header))
        for line in lines:
            cells = list(re.finditer(r"\S+", line))
            self.assertEqual([c.end() for c in cells[:3]] + [c.start() for c in cells[3:5]],
                             [c.end() for c in heads[:3]] + [c.start() for c in heads[3:5]], line)
            self.assertLess(float(cells[0][0]), harness.DEADLINE)
        self.assertRegex(lines[-1], r"\(exit\) +status=0$")
        self.assertRegex(
            done.stderr,
            r"\Asdt-trace: tracing \d+ sites .* backend\nsdt-trace: 9 hits, 0 lost\n\Z")

    def test_values(self):
        fields = self.fields("test:integers(arg0, arg2, p=hex(arg2))", "test:real(x=f64(*arg0))",
                             "--", talker(), "numbers")
        self.assertEqual(fields[:3], [f"arg0={-2**63} arg2=-1 p=0xff", "x=0.1", "x=-2.0"])
        self.assertEqual(self.fields("test:bare(arg0)", "--", talker(), "ticks", 0, 1),
                         ["arg0=<there is no arg0: this site has 0 arguments>"])
        self.assertEqual(
            self.fields("--strsize", 8, "test:text(s=str(arg0), b=buf(arg0, 2))",
                        *self.saying([b'"\\\n\x1b\xff', "ö\u202e".encode(), b"123456789"])),
            [r's="\"\\\n\x1b\xff" b=225c', r's="ö\u202e" b=c3b6', 's="12345678"... b=3132'])

    def test_a_targets_strings_cannot_steer_the_terminal(self):
        for mode in [[], ["--count"]]:
            done = self.trace(*mode, TEXT, *self.saying(HOSTILE))
            self.assert_harmless(done.stdout)
            self.assertEqual(done.stdout.count("\n"),
                             1 + (len(set(HOSTILE)) if mode else len(HOSTILE) + 1))

    def test_nor_can_its_file_names(self):
        program = harness.readable(talker())
        program = program.rename(program.with_name("a\x1b[31m\u202e\udcff"))
        for mode in [[], ["--json"]]:
            done = self.trace("-v", *mode, "test:bare", "--", "env", program, "ticks", 0, 1)
            self.assert_harmless(done.stdout + done.stderr)
            self.assertIn(r"a\x1b[31m\u202e\xff", done.stderr)

    def test_verbose_names_sites_that_are_found_later(self):
        tracer = self.launch("-v", "-b", "ptrace", "test:bare", "--",
                             "sh", "-c", f"read line; exec {talker()} echo")
        tracer.err.expect("^sdt-trace: tracing 0 sites with the ptrace backend")
        tracer.send("go")
        tracer.err.expect(rf"^sdt-trace: test:bare at 0x\w+ \(ticks\) in {talker()}: breakpoint")
        tracer.close_input()
        self.assertEqual(tracer.wait(), TALKER_STATUS)
        self.assertEqual(tracer.stderr.count("test:bare at"), 1)


class Sites(Case):
    def test_refusals_are_summed_up_unless_verbose(self):
        source = self.dir / "refused.S"
        clear = machine.pick(x86_64="xor %eax, %eax", aarch64="mov x0, 0")
        source.write_text('#include "note.inc"\nBEGIN main\nMARK good\n'
                          + "".join(f'.L{i}: {clear}\nNOTE bad, .L{i}, ""\n' for i in range(40))
                          + "ret\nEND main\n")
        command = ["test:*", "--", harness.build(source)]
        quiet, verbose = self.trace(*command).stderr, self.trace("-v", *command).stderr
        self.assertEqual((quiet.count("test:bad at"), verbose.count("test:bad at")), (5, 40))
        self.assertEqual(re.findall(r"(\d+) more sites were refused", quiet + verbose), ["35"])

    def test_a_path_that_exists_only_for_the_process(self):
        (self.dir / "inside").mkdir()
        shell = [harness.need("unshare"), "--map-root-user", "--mount", "sh", "-ec"]
        mount = "mount -t tmpfs none inside"
        if self.call([*shell, mount], None).returncode:
            self.skipTest("cannot make a mount namespace")
        target = self.start([*shell, f"{mount}; cp {talker()} inside; exec inside/talker echo"])
        target.out.expect("ready")
        tracer = self.launch("-n", 1, f"usdt:{self.dir}/inside/talker:{TEXT}", "-p", target.pid)
        tracer.err.expect("^sdt-trace: tracing")
        target.send("hello")
        self.assertEqual(tracer.wait(), 0)
        self.assertIn('s="hello"', tracer.stdout)

    def test_returns_show_their_durations(self):
        session = Session(self, "--json", "uretprobe:outer").armed().do("outer 5")
        hit, = of(harness.json_lines(session.finish()), "hit")
        session.assert_between(hit["duration"], "outer 5", "outer 5")
        self.assertRegex(Session(self, "uretprobe:outer").armed().do("outer 5").finish(),
                         r"uretprobe:outer  retval=17 \([\d.]+ [num]?s\)\n")

    def test_filter_errors_are_told(self):
        command = ["test:tick if *arg0 == 1", "--", talker(), "ticks", 3, 1]
        self.assertEqual(self.records(*command)[-1]["filter_errors"], 3)
        self.assertIn("3 filter errors", self.trace(*command).stderr)


class Counting(Case):
    def rows(self, *arguments):
        records = self.records("--count", *arguments)
        self.assertEqual(of(records, "hit"), [])
        self.assertEqual(sum(row["count"] for row in of(records, "count")), records[-1]["hits"])
        return [(row["probe"], row["args"], row["count"]) for row in of(records, "count")]

    def test_by_probe_without_a_list(self):
        self.assertEqual(self.rows("test:*", "--", talker(), "ticks", 50, 3),
                         [("test:tick", {}, 50), ("test:bare", {}, 1)])

    def test_by_fields_and_in_order(self):
        rows = self.rows("test:tick(m=arg1 - 2)", "--", talker(), "ticks", 25, 12)
        self.assertEqual(rows, [("test:tick", {"m": m}, 2 + (m == -2)) for m in range(-2, 10)])
        rows = self.rows("test:text(s=str(arg0), bad=*arg1)",
                         *self.saying([b"b", b"ab", b"a", b"b"]))
        self.assertEqual(rows, [("test:text", {"s": s, "bad": None}, count)
                                for s, count in [("b", 2), ("a", 1), ("ab", 1)]])

    def test_as_text_and_up_to_a_limit(self):
        done = self.trace("-c", "-n", 7, "test:tick(m=arg1)", "--", talker(), "ticks", 50, 2)
        self.assertEqual(done.stdout, "COUNT  PROBE      FIELDS\n"
                                      "    4  test:tick  m=0\n"
                                      "    3  test:tick  m=1\n")

    def test_keys_beyond_the_limit_are_reported(self):
        done = self.trace("-c", "--json", "--lossless", "-b", "jump", "-o", "out",
                          "test:tick(arg0)", "--", talker(), "ticks", COUNT_MAX_KEYS + 25, 1)
        rows = [
            line for line in (self.dir / "out").read_text().split("\n") if '"type":"count"' in line
        ]
        self.assertEqual(len(rows), COUNT_MAX_KEYS + 1)
        self.assertEqual(harness.json_lines(rows[0]), [{
            "type": "count",
            "probe": "test:tick",
            "index": 0,
            "args": {},
            "count": 25,
            "overflow": True
        }])
        self.assertIn("25 hits were counted by probe alone", done.stderr)
