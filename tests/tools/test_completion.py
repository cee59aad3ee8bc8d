"""completions/sdtrace.bash, by typing into an interactive bash."""

import os
import re
import shutil
from pathlib import Path

import harness

SCRIPT = harness.SOURCE / "completions" / "sdtrace.bash"
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")

BACK, INSERT_ALL, SHOW = "\x02", "\x0f", "\x14"
SETUP = r"""PS1=; set -u; bind '"\C-o": insert-completions'
bind -x '"\C-t": printf "<%s>\n" "$READLINE_LINE"; READLINE_LINE='"""

MARKERS = ["shop:refund", "shop:sale__done", "shop:sale__start"]


class Shell(harness.Case):
    """In a line, ^ is the cursor; without one it is at the end."""

    def setUp(self):
        super().setUp()
        shutil.copy(harness.build("completed.c"), self.dir / "server")
        self.shell = self.start(
            [harness.need("bash"), "--norc", "-i"],
            env={"PATH": f"{harness.prefix() / 'bin'}:/usr/bin:/bin", "TERM": "dumb",
                 "INPUTRC": "/dev/null", "HISTFILE": ""})
        self.shell.send(f"{SETUP}\n. {harness.readable(SCRIPT)}")

    def tearDown(self):
        self.shell.send("exit")
        self.shell.wait()
        self.assertNotRegex(self.shell.stderr, r"bash: (?!cannot set terminal|no job control)")
        self.assertFalse((self.dir / "ran").exists())

    def press(self, key, line):
        before, _, after = line.partition("^")
        self.shell.send(f"{before}{after}{BACK * len(after)}{key}{SHOW}")
        return self.shell.out.expect(r"^<(.*)>\n")[1]

    def assert_tab(self, line, added):
        """Tab only adds to the line, at the cursor."""
        before, _, after = line.partition("^")
        self.assertEqual(self.press("\t", line), before + added + after)

    def offers(self, line):
        """What readline would put in place of the word since its last colon or space."""
        before, _, after = line.partition("^")
        start = len(re.sub(r"[^ :=]*$", "", before))
        return sorted(self.press(INSERT_ALL, line).removesuffix(after)[start:].split())

    def help(self, tool):
        return self.call([harness.tool(tool), "--help"]).stdout


class Options(Shell):
    def test_those_of_the_help_are_offered(self):
        for tool in ("sdt-trace", "sdt-list"):
            self.assertEqual(self.offers(f"{tool} --"),
                             sorted(set(re.findall(r"--[a-z-]+", self.help(tool)))))

    def test_a_value_is_not_taken_for_a_probe(self):
        found = re.findall(r"^  (?:(-\w),|   ) (--[a-z-]+)( [A-Z]+)?", self.help("sdt-trace"), re.M)
        self.assertGreater(len(found), 20)
        for short, long, value in found:
            for option in filter(None, (short, long)):
                with self.subTest(option):
                    self.assert_tab(f"sdt-trace {option} uret", "" if value else "probe:")

    def test_the_values_are_those_that_the_tool_takes(self):
        for option in ("--backend", "--format"):
            refusal = self.call([harness.tool("sdt-trace"), option, "?"], 125).stderr
            values = re.split(", | or ", re.search(r"takes (.*), not", refusal)[1])
            self.assertEqual(self.offers(f"sdt-trace {option} "), sorted(values))

    def test_every_way_to_give_a_value(self):
        for option in ("-b ", "-b", "-cvb ", "-cb", "--backend ", "--backend="):
            self.assert_tab(f"sdt-trace {option}j", "ump ")

    def test_pids(self):
        for tool in ("sdt-trace", "sdt-list"):
            self.assertIn(str(self.shell.pid), self.offers(f"{tool} -p {self.shell.pid // 10}"))

    def test_fields(self):
        self.assertEqual(self.offers("sdt-trace --hist ^ 'a:b(size=arg0, n=arg1) if (x == 1)'"),
                         ["n", "size"])

    def test_files(self):
        (self.dir / "my trace").touch()
        self.assert_tab("sdt-trace -o my", r"\ trace ")
        self.assert_tab("sdt-trace --file=my", r"\ trace ")
        self.assert_tab("sdt-list ./se", "rver ")
        shipped = [path.stem for path in (harness.SOURCE / "tools/sdt-trace/probes").iterdir()]
        self.assertEqual(self.offers("sdt-trace -f "), sorted([*shipped, "server"]))

    def test_commands(self):
        self.assert_tab("sdt-list sdt-tr", "ace ")
        self.assert_tab("sdt-trace a:b -- sdt-li", "st ")
        self.assert_tab("sdt-trace a:b -- ./se", "rver ")
        self.assert_tab("sdt-trace a:b -- cat --he", "")

    def test_bash_completion_completes_the_commands_arguments(self):
        if not BASH_COMPLETION.exists():
            self.skipTest("bash-completion is not installed")
        self.shell.send(f"set +u; . {BASH_COMPLETION}; complete -W 'north south' go")
        self.assert_tab("sdt-trace a:b -- sdt-li", "st ")
        self.assert_tab("sdt-trace --format=json 'a:b(x=arg0)' c:d -- go so", "uth ")


class Names(Shell):
    def test_markers_of_a_command(self):
        self.assertEqual(self.offers("sdt-trace sh^ -- ./server"), MARKERS)
        for start in ("", "usdt:", "--raise ", "--raise=", "usdt:server:", "-n 5 a:b "):
            self.assert_tab(f"sdt-trace {start}shop:r^ -- ./server -p 1", "efund")
        self.assert_tab("sdt-trace shop:s^ -- ~/server", "ale__")
        self.assert_tab("sdt-trace usdt:other:shop:r^ -- ./server", "")

    def test_markers_of_a_process(self):
        server = self.start(["./server"])
        server.out.expect("ready")
        self.shell.send(f"pid={server.pid}")
        for pid in (f"-p {server.pid}", f"-cp{server.pid}", f"--pid={server.pid}", '-p "$pid"'):
            self.assert_tab(f"sdt-trace {pid} shop:r", "efund ")
        self.assert_tab(f"sdt-trace -p {server.pid} uprobe:libc:posix_memal", "ign ")
        self.assert_tab(f"sdt-list -p {server.pid} -m shop:r", "efund ")

    def test_a_process_by_name_or_in_a_list(self):
        name = f"shop{self.shell.pid}x"
        os.rename(self.dir / "server", self.dir / name)
        server = self.start([f"./{name}"])
        server.out.expect("ready")
        self.assert_tab(f"sdt-trace -p {server.pid},{name[:-1]}", "x ")
        for value in (name, f"{server.pid},{self.shell.pid}"):
            self.assert_tab(f"sdt-trace -p {value} shop:r", "efund ")

    def test_the_file_of_the_probe(self):
        self.assert_tab("sdt-trace usdt:./se", "rver:")
        self.assert_tab("sdt-trace usdt:./server:shop:r", "efund ")
        self.assert_tab("sdt-trace usdt:./server:r", "efund ")
        self.assert_tab("sdt-trace uretprobe:./server:res", "tock ")
        os.rename(self.dir / "server", self.dir / "my server")
        self.assert_tab("""sdt-trace 'usdt:"./my server":shop:r""", "efund' ")

    def test_functions(self):
        self.assertEqual(self.offers("sdt-trace uprobe:sell^ -- ./server"), ["sell_many", "sell_one"])
        self.assert_tab("sdt-trace uprobe:./server:_ZN4", "shop4Cart3addEi ")
        self.assert_tab("sdt-trace uprobe:./server:store", r".\(\*Server\).Serve ")
        self.assert_tab(r"sdt-trace uprobe:./server:store.\(\*S", r"erver\).Serve ")
        self.assert_tab("sdt-trace 'uprobe:./server:store", ".(*Server).Serve' ")

    def test_cxx_functions(self):
        for typed in ("sho", "shop:", "shop::", "shop::Cart:"):
            self.assert_tab(f"sdt-trace uprobe:{typed}^ -- ./server",
                            "shop::Cart::add".removeprefix(typed))

    def test_libraries(self):
        harness.need("readelf")
        if not Path("/etc/ld.so.cache").exists():
            self.skipTest("the loader has no cache")
        self.assert_tab("sdt-trace uprobe:libc:posix_memal", "ign ")
        self.assert_tab("sdt-trace uprobe:posix_memal^ -- ./server", "ign")

    def test_patterns(self):
        self.assert_tab("sdt-list server -m shop:r", "efund ")
        self.assert_tab("sdt-list server -m ref", "und ")
        self.assert_tab("sdt-list -m res^ --functions server", "tock")

    def test_quotes(self):
        self.assert_tab("sdt-trace 'usdt:./server:shop:r", "efund' ")
        self.assert_tab('sdt-trace "usdt:./server:shop:r', 'efund" ')
        self.assert_tab("sdt-trace 'shop:r^' -- ./server", "efund")
        self.assert_tab("sdt-trace 'shop:r^ -- ./server", "efund")
        self.assert_tab("sdt-trace 'a:b(x=arg0) if x -- ' shop:r^ -- ./server", "efund")

    def test_without_the_colon_among_the_word_breaks(self):
        self.shell.send("COMP_WORDBREAKS=${COMP_WORDBREAKS//[:=]}")
        self.assert_tab("sdt-trace --raise=usdt:./server:shop:r", "efund ")

    def test_the_lister_beside_the_tool_is_used(self):
        self.shell.send("PATH=/usr/bin:/bin")
        self.assert_tab(f"{harness.tool('sdt-trace')} usdt:./server:shop:r", "efund ")

    def test_only_plain_names_are_offered(self):
        listing = self.call([harness.tool("sdt-list"), "server"]).stdout
        self.assertIn("odd:$(>ran)", listing)
        self.assertEqual(self.offers("sdt-trace ^ -- ./server"),
                         ["line:", "odd:plain", *MARKERS, "uprobe:", "uretprobe:", "usdt:"])
        self.assert_tab("sdt-trace uprobe:./server:odd", "_plain ")
        for name in ("side", "side`>ran`", "side$(>ran)"):
            (self.dir / name).touch()
        self.assert_tab("sdt-trace usdt:./si", "de:")

    def test_the_line_is_not_evaluated(self):
        for word in ("'$(>ran)'", '"`>ran`"', "'$a[$(>ran)]'", "'./$(>ran)/'"):
            for line in ("sh^ -p {}", "sh^ -- {}", "usdt:{}", "uprobe:{}:a", "-f {}", "--{}"):
                self.press("\t", f"sdt-trace {line.format(word)}")
