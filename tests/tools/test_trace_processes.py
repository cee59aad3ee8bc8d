"""The values of sdt-trace's -p: lists of ids, and names. Each test has names of its own."""

import re
import secrets
import shutil

import harness

OWN_FAILURE = 125


class Processes(harness.Case):
    def setUp(self):
        super().setUp()
        self.name = "n" + secrets.token_hex(5)

    def server(self, *steps, name=None, **options):
        """Starts targets/namesake.c under a name. `pids` has the master first."""
        path = self.dir / (name or self.name)
        if not path.exists():
            shutil.copy(harness.build("namesake.c"), path)
        server = self.start([path, *steps], **options)
        count = 1 + steps.count("worker")
        harness.wait_until(lambda: server.stdout.count("\n") == count, "the server")
        server.pids = [int(line.split()[1]) for line in sorted(server.stdout.splitlines())]
        return server

    def assert_traces(self, arguments, servers, pids=None):
        """Ends the servers under a trace, which must see the last call of each process."""
        tracer = self.start([harness.tool("sdt-trace"), "--json", "uprobe:served", *arguments])
        tracer.err.expect("^sdt-trace: tracing")
        for server in servers:
            server.close_input()
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        hits = [each for each in harness.json_lines(tracer.stdout) if each["type"] == "hit"]
        self.assertCountEqual([hit["pid"] for hit in hits],
                              pids or [pid for server in servers for pid in server.pids])

    def refusal(self, *arguments):
        """The message, and the pids that it lists."""
        text = self.call([harness.tool("sdt-trace"), "uprobe:served", *arguments],
                         status=OWN_FAILURE).stderr
        return text, [int(pid) for pid in re.findall(r"^sdt-trace: +(\d+)  ", text, re.MULTILINE)]

    def test_lists_as_typed_and_as_pidof_and_pgrep_print_them(self):
        for separator in (",", " ", "\n", ", "):
            with self.subTest(separator):
                servers = [self.server("worker"), self.server()]
                pids = [str(pid) for server in servers for pid in server.pids]
                if separator == " ":
                    pids.reverse()
                self.assert_traces(["-p", separator.join(pids + pids[:1])], servers)

    def test_names_and_ids_in_one_list(self):
        servers = [self.server(), self.server(name="other"), self.server(f"comm={self.name} b",
                                                                         name="other")]
        self.assert_traces(["-p", f"{self.name},{servers[1].pid},{self.name} b"], servers)

    def test_a_long_name_is_told_from_one_with_the_same_start(self):
        servers = [self.server(name=f"{self.name}-long-name-{end}") for end in "ab"]
        self.assert_traces(["-p", f"{self.name}-long-name-b"], servers[1:])

    def test_a_script_with_a_long_name(self):
        script = self.dir / f"{self.name}-long-script"
        script.write_text(f"#!{harness.build('namesake.c')}\n")
        script.chmod(0o755)
        self.assert_traces(["-p", script.name], [self.server(name=script.name)])

    def test_each_name_of_a_renamed_program(self):
        for end in ("", "c", "t"):
            with self.subTest(end):
                server = self.server(f"comm={self.name}c", f"title={self.name}t: master /a/b")
                self.assert_traces(["-p", self.name + end], [server])
                server.wait()

    def test_a_path_tells_two_programs_of_one_name_apart(self):
        (self.dir / "new").mkdir()
        servers = [self.server(), self.server(name=f"new/{self.name}")]
        self.assert_traces(["-p", f"new/{self.name}"], servers[1:])

    def test_a_program_that_was_deleted(self):
        server = self.server("comm=other", "title=other")
        (self.dir / self.name).unlink()
        self.assert_traces(["-p", self.name], [server])

    def test_a_master_stands_for_its_workers_unless_they_are_not_followed(self):
        server = self.server("worker", "worker")
        text, pids = self.refusal("-p", self.name, "--no-follow")
        self.assertIn("leave out --no-follow", text)
        self.assertCountEqual(pids, server.pids)
        self.assert_traces(["-p", self.name], [server])

    def test_an_ambiguous_name_lists_a_few_with_harmless_command_lines(self):
        servers = [self.server("\x1b[2J\n" + "x" * 5000), self.server(*["worker"] * 11)]
        text, pids = self.refusal("-p", self.name)
        self.assertRegex(text, rf"13 processes are named '{self.name}'; .* -p \d+,\d+:\n")
        self.assertEqual(pids, sorted(servers[0].pids + servers[1].pids)[:10])
        self.assertIn("and 3 more", text)
        self.assertNotIn("\x1b", text)
        self.assertLess(len(text), 2000)

    def test_an_unknown_name_lists_what_is_near(self):
        self.assertRegex(self.refusal("-p", self.name)[0], r"\A[^\n]+no process is named[^\n]+\n\Z")
        server = self.server(name=f"{self.name}-server")
        self.assertEqual(self.refusal("-p", self.name.upper())[1], server.pids)

    def test_the_tracer_does_not_find_itself(self):
        (self.dir / "link").mkdir()
        link = self.dir / "link" / self.name
        link.symlink_to(harness.tool("sdt-trace"))
        done = self.call([link, "a:b", "-p", self.name], status=OWN_FAILURE)
        self.assertIn("no process is named", done.stderr)

    def test_zombies_do_not_count(self):
        server = self.server("zombie", f"zombie={self.name}z")
        self.assertIn("has ended", self.refusal("-p", f"{self.name}z")[0])
        self.assert_traces(["-p", self.name, "--no-follow"], [server])

    def test_a_process_of_another_user_counts_only_if_there_is_no_other(self):
        harness.need_root("to start processes as two users")
        foreign = self.server(privileged=True)
        self.assertIn(str(foreign.pid), self.refusal("-p", self.name)[0])
        self.assert_traces(["-p", self.name], [self.server()])
