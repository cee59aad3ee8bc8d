"""sdt-list as a command: what it accepts, what it prints, and how it fails."""

import os
import re
import socket

import harness
import listing


class Output(listing.Case):
    def test_table_has_one_aligned_row_for_each_marker(self):
        path = listing.program()
        self.assertEqual(self.list(path).stdout,
                         f"{path}: 2 markers, 2 sites\n"
                         "MARKER             SITES  SEMAPHORE  ARGUMENTS\n"
                         "program:idle__one      1  yes        i64\n"
                         "program:raised         1  yes        i32\n")

    def test_a_row_sums_up_sites_that_differ(self):
        source = self.dir / "sites.s"
        usual = f"{listing.FIRST_INT} {listing.A_DOUBLE}"
        source.write_text("990: nop" + listing.note("many", usual)
                          + "990: nop" + listing.note("many", listing.global_int("nowhere"))
                          + "990: ret" + listing.note("many", usual))
        text = self.list(harness.build(source, flags=["-shared", "-nostdlib"])).stdout
        self.assertIn(": 1 marker, 3 sites\n", text)
        self.assertRegex(text, r"test:many +3  no +i32 \(unreadable\), f64  "
                               r"\[varies by site\]  \[1 dead\]\n")

    def test_verbose_shows_each_site(self):
        path = listing.program("-g")
        site = self.by_name("-v", path)["raised"]
        self.assertIn(f"program:raised\n  site {site['address']:#x} in fire at "
                      f"{listing.DATA}/listed.c:{site['line']}\n"
                      f"    semaphore  {site['semaphore']:#x}\n"
                      f"    arg0       i32  {listing.FIRST_INT}\n", self.list("-v", path).stdout)

    def test_json_keys(self):
        path = listing.program()
        _, _, address, semaphore, _ = listing.readelf_notes(path)[0]
        sections = listing.readelf_sections(path)
        self.assertEqual(self.sites(path)[0], {
            "file": str(path), "provider": "program", "name": "raised", "function": "fire",
            "address": address, "offset": listing.offset_by_sections(sections, address),
            "semaphore": semaphore, "semaphore_offset": sections[".probes"][2],
            "args": [{"text": listing.FIRST_INT, "size": 4, "type": "signed", "readable": True}]})

    def test_names_cannot_steer_a_terminal_or_break_json(self):
        source = self.dir / "hostile.s"
        source.write_text("990: nop" + listing.note(r"a\033[2J\n\"b\377", r"8@\033c"))
        path = self.put(harness.build(source, flags=["-shared", "-nostdlib"]), "x\x1b[1m\ny")
        for flags in ([], ["-v"], ["--json"]):
            self.assertNotIn("\x1b", self.list(*flags, path).stdout)
        [site] = self.sites(path)
        self.assertEqual((site["file"], site["name"]), (str(path), 'a\x1b[2J\n"b\ufffd'))
        self.assertNotIn("\x1b", self.list("./no\x1bfile", status=2).stderr)

    def test_a_write_error_is_trouble(self):
        for arguments in ([listing.program()], ["--json", listing.program()], ["--help"]):
            with open("/dev/full", "wb") as full:
                result = self.list(*arguments, stdout=full, status=2)
            self.assertRegex(result.stderr, r"\Asdt-list: cannot write .*No space left.*\n\Z")

    def test_help_and_version(self):
        self.assertIn("Examples:", self.list("--help").stdout)
        self.assertRegex(self.list("--version").stdout, r"\Asdt-list \d+\.\d+\.\d+\n\Z")


class Selection(listing.Case):
    def test_patterns(self):
        both = {"raised", "idle__one"}
        for pattern, names in [("program:raised", {"raised"}), ("raised", {"raised"}),
                               ("program", both), ("*:*", both), ("idle-one", {"idle__one"}),
                               ("pro*:r?ised", {"raised"})]:
            with self.subTest(pattern):
                self.assertEqual(set(self.by_name("-m", pattern, listing.program())), names)

    def test_exit_statuses_are_those_of_grep(self):
        self.assertEqual(self.list("/bin/true", status=1).stdout, "")
        self.assertEqual(self.list("-m", "other", listing.program(), status=1).stdout, "")
        self.list("/bin/true", listing.program(), status=0)
        self.assertIn("program:raised", self.list("./missing", listing.program(), status=2).stdout)

    def test_a_command_is_looked_up_in_path(self):
        self.put(listing.library(), "first/server").chmod(0o644)
        path = self.put(listing.program(), "second/server")
        search = {"PATH": f"/nowhere:{self.dir}/first:{self.dir}/second/"}
        self.assertEqual({site["file"] for site in self.sites("server", env=search)}, {str(path)})
        self.put(listing.library(), "server")
        self.assertEqual({site["file"] for site in self.sites("server", env=search)}, {"server"})

    def test_a_directory_gives_each_file_once(self):
        program = self.put(listing.program(), "tree/a/program")
        self.put(listing.library(), "tree/b/deep/er/library.so")
        self.put("/bin/true", "tree/plain")
        self.put(listing.program("-c"), "tree/object.o")
        tree = self.dir / "tree"
        os.link(program, tree / "hard link")
        (tree / "link").symlink_to(program)
        (tree / "loop").symlink_to(tree)
        (tree / "dangling").symlink_to("nowhere")
        (tree / "script").write_text("#!/bin/sh\n")
        (tree / "empty").touch()
        os.mkfifo(tree / "fifo")
        result = self.list("--json", "-m", "raised", "tree/", "tree/a", program)
        self.assertEqual([site["file"] for site in harness.json_lines(result.stdout)],
                         ["tree/a/program", "tree/b/deep/er/library.so"])
        self.assertEqual(result.stderr, "")

    def test_a_walk_goes_on_after_trouble(self):
        os.truncate(self.put(listing.program(), "tree/a-cut"), 1000)
        (self.dir / "tree/b-closed").mkdir(0)
        self.addCleanup((self.dir / "tree/b-closed").chmod, 0o755)
        self.put(listing.program(), "tree/c-good")
        result = self.list("tree", status=2)
        self.assertIn("tree/c-good: 2 markers", result.stdout)
        self.assertRegex(result.stderr,
                         r"\A.*a-cut is truncated.*\n.*b-closed: Permission denied\n\Z")


class BadInput(listing.Case):
    def assert_refused(self, arguments, sentence):
        result = self.list(*arguments, status=2)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, rf"\Asdt-list: .*{re.escape(sentence)}.*\n\Z")

    def test_command_lines(self):
        for arguments, sentence in [
                ([], "name a file"), (["--frob", "x"], "unknown option '--frob'"),
                (["-vq"], "unknown option '-q'"), (["x", "-m"], "'-m' needs a value"),
                (["-p", "12x"], "not a process id"), (["-p", "0"], "not a process id"),
                (["-p", "99999999999"], "not a process id"),
                (["-p", "2147483647"], "there is no process"),
                (["-m", "a", "-m", "b", "x"], "only one pattern"),
                (["-m", '"open', "/bin/true", "/bin/false"], "column"),
                (["--", "-v"], "'-v' is neither a file nor a command"), (["1234"], "use -p")]:
            with self.subTest(arguments):
                self.assert_refused(arguments, sentence)

    def test_contents(self):
        good = listing.program().read_bytes()
        notes = listing.readelf_sections(listing.program())[".note.stapsdt"][2]

        def changed(at, data):
            return good[:at] + data + good[at + len(data):]

        for content, sentence in [
                (b"", "is empty"), (b"hello\n", "is not an ELF file"),
                (b"#! /usr/bin/perl -w\n", "its interpreter, /usr/bin/perl"),
                (b"#!/usr/bin/env -S A=1 python3 -u\r\n", "its interpreter, python3"),
                (b"#!\n", "is a script"), (b"!<arch>\n", "static library"),
                (listing.program("-c").read_bytes(), "relocatable object"),
                (good[:20], "is truncated"), (good[:100], "is truncated"),
                (good[:-1], "is truncated"),
                (changed(4, b"\x09"), "is corrupt"), (changed(16, b"\x04"), "core dump"),
                (changed(notes + 4, b"\xff\xff"), "is corrupt"),
                (changed(notes + 4, b"\x1a\x00"), "is corrupt")]:
            with self.subTest(sentence):
                (self.dir / "input").write_bytes(content)
                self.assert_refused(["input"], sentence)

    def test_kinds_of_file(self):
        os.mkfifo(self.dir / "fifo")
        self.put(listing.program(), "secret").chmod(0)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.dir / "socket"))
        for name, sentence in [("./missing", "No such file"), ("secret", "Permission denied"),
                               ("fifo", "is a pipe"), ("socket", "is a socket"),
                               ("/dev/null", "is a device"), ("missing", "nor a command")]:
            with self.subTest(name):
                self.assert_refused([name], sentence)
