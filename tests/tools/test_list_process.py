"""sdt-list -p: the files that a process really maps, wherever they have got to."""

import os
import shlex
from pathlib import Path

import harness
import listing

VALUES = {"raised": 3, "idle__one": 0}


class Case(listing.Case):
    def serve(self, *words, wrapper=(), path=None, **options):
        process = self.start([*wrapper, path or listing.program(), *words], **options)
        process.out.expect("^ready$")
        return process.pid

    def assert_lists(self, pid, provider, file, **options):
        result = self.list("--json", "-m", provider, "-p", pid, **options)
        sites = harness.json_lines(result.stdout)
        self.assertEqual({site["name"]: (site["file"], site["enabled"]) for site in sites},
                         {name: (str(file), value) for name, value in VALUES.items()})
        self.assertEqual(result.stderr, "")

    def assert_skips(self, pid, file, reason, **options):
        result = self.list("--json", "-p", pid, **options)
        self.assertEqual({s["provider"] for s in harness.json_lines(result.stdout)}, {"program"})
        self.assertRegex(result.stderr, rf"\Asdt-list: warning: .*{file}.*{reason}.*\n\Z")
        self.list("-m", "plugin", "-p", pid, status=2, **options)

    def assert_root_lists(self, pid, provider, file):
        with self.subTest("as root"):
            harness.need_root("open a file through its mapping")
            self.assert_lists(pid, provider, file, privileged=True)


class Files(Case):
    def test_live_values(self):
        for linker in ("bfd", "gold", "lld", "mold"):
            with self.subTest(linker):
                harness.need(f"ld.{linker}")
                program = listing.program(f"-fuse-ld={linker}", "-no-pie")
                plugin = listing.library("plugin", f"-fuse-ld={linker}")
                pid = self.serve("load", plugin, path=program)
                self.assert_lists(pid, "program", program)
                self.assert_lists(pid, "plugin", plugin)

    def test_static_programs(self):
        for flag in ("-static", "-static-pie"):
            with self.subTest(flag):
                program = listing.program(flag)
                self.assert_lists(self.serve(path=program), "program", program)

    def test_table(self):
        pid = self.serve()
        self.assertRegex(self.list("-p", pid).stdout,
                         rf" in process {pid}: 2 markers.*\n.*\n"
                         r".*idle__one +1  off .*\n.*raised +1  on \(3\) ")

    def test_odd_names(self):
        for name in ("two  spaces ", "new\nline", "back\\012slash", "really (deleted)", "größe"):
            with self.subTest(name):
                plugin = self.put(listing.library(), name)
                pid = self.serve("load", plugin)
                self.assert_lists(pid, "plugin", plugin)
                self.assert_root_lists(pid, "plugin", plugin)

    def test_deleted_program(self):
        program = self.put(listing.program(), "program")
        pid = self.serve(path=program)
        program.unlink()
        self.assert_lists(pid, "program", program)

    def test_deleted_library_that_is_held_open(self):
        plugin = self.put(listing.library(), "new\nline.so")
        pid = self.serve("load", plugin, "hold", plugin)
        plugin.unlink()
        self.assert_lists(pid, "plugin", plugin)

    def test_replaced_library_is_never_mistaken(self):
        plugin = self.put(listing.library(), "plugin.so")
        pid = self.serve("load", plugin)
        os.replace(self.put(listing.library("impostor"), "next.so"), plugin)
        self.put(plugin, "plugin.so (deleted)")
        self.assert_skips(pid, plugin, "replaced.*CAP_CHECKPOINT_RESTORE")
        self.assert_root_lists(pid, "plugin", plugin)

    def test_a_fifo_in_its_place_is_not_opened(self):
        plugin = self.put(listing.library(), "plugin.so")
        pid = self.serve("load", plugin)
        plugin.unlink()
        os.mkfifo(plugin)
        self.assert_skips(pid, plugin, "replaced")

    def test_unreadable_library(self):
        plugin = self.put(listing.library(), "plugin.so")
        pid = self.serve("load", plugin)
        plugin.chmod(0)
        self.assert_skips(pid, plugin, "Permission denied")

    def test_memfd(self):
        pid = self.serve("memfd", listing.library())
        self.assert_lists(pid, "plugin", "/memfd:in memory")
        self.assert_root_lists(pid, "plugin", "/memfd:in memory")

    def test_generated_code_is_skipped_quietly(self):
        (self.dir / "code").write_bytes(b"\x90" * 4096)
        pid = self.serve("jit", "code")
        self.assert_lists(pid, "program", listing.program())
        self.assert_root_lists(pid, "program", listing.program())

    def test_zombie_leader(self):
        program = self.put(listing.program(), "program")
        pid = self.serve("leave", "now", path=program)
        harness.wait_until(lambda: "State:\tZ" in Path(f"/proc/{pid}/status").read_text(),
                           "the leader to exit")
        program.unlink()
        self.assert_lists(pid, "program", program)


class Refusals(Case):
    def test_another_owner(self):
        harness.need_root("run a process as another user")
        pid = self.serve(privileged=True)
        self.assertIn("another owner, user 0", self.list("-p", pid, status=2).stderr)

    def test_not_dumpable(self):
        pid = self.serve("dumpable", "0")
        self.assertIn("not dumpable", self.list("-p", pid, status=2).stderr)

    def test_zombie(self):
        process = self.call(["/bin/true"])
        self.assertIn("zombie", self.list("-p", process.pid, status=2).stderr)


class Containers(Case):
    """Root sets each up in a mount namespace of its own, and the target then drops privilege."""

    def setUp(self):
        harness.need_root("make namespaces and mounts")
        super().setUp()

    def contain(self, script, *words, flags=()):
        unshare = [harness.need("unshare"), "--mount", *flags, "sh", "-ec"]
        if self.call([*unshare, "mount -t tmpfs none ."], privileged=True, status=None).returncode:
            self.skipTest("mounts are not permitted here")
        return self.serve(*words, "become", harness.USER.pw_uid, privileged=True,
                          wrapper=[*unshare, f'{script}\nexec "$@"', "sh"])

    def assert_all_list(self, pid, file):
        self.assert_lists(pid, "plugin", file)
        self.assert_lists(pid, "plugin", file, privileged=True)

    def private_copy(self):
        """A script that puts the plugin where, outside, an impostor is."""
        self.put(listing.library("impostor"), "root/lib/plugin.so")
        source = shlex.quote(str(listing.library()))
        return f"mount -t tmpfs none root/lib; cp {source} root/lib/plugin.so"

    def test_mount_namespace(self):
        pid = self.contain(self.private_copy(), "load", "root/lib/plugin.so")
        self.assert_all_list(pid, self.dir / "root/lib/plugin.so")

    def test_pid_namespace(self):
        outer = self.contain(self.private_copy(), "load", "root/lib/plugin.so",
                             flags=["--pid", "--fork", "--mount-proc"])
        [pid] = harness.children(outer)
        self.assert_all_list(pid, self.dir / "root/lib/plugin.so")

    def test_chroot(self):
        plugin = self.put(listing.library(), "root/lib/plugin.so")
        pid = self.serve("chroot", "root", "load", "/lib/plugin.so", "become", harness.USER.pw_uid,
                         privileged=True)
        self.assert_all_list(pid, plugin)
        self.assert_lists(pid, "program", listing.program())

    def test_chroot_in_a_mount_namespace(self):
        pid = self.contain(self.private_copy(), "chroot", "root", "load", "/lib/plugin.so")
        self.assert_all_list(pid, self.dir / "root/lib/plugin.so")

    def overlay(self):
        """The layers are on two file systems, so that stat() and maps give different devices."""
        if "overlay" not in Path("/proc/filesystems").read_text():
            self.skipTest("the kernel has no overlayfs")
        self.put(listing.library(), "lower/plugin.so")
        return self.contain("mkdir top merged; mount -t tmpfs none top; mkdir top/upper top/work\n"
                            "mount -t overlay none -o lowerdir=lower,upperdir=top/upper,"
                            "workdir=top/work merged", "load", "merged/plugin.so")

    def test_overlayfs(self):
        self.assert_all_list(self.overlay(), self.dir / "merged/plugin.so")

    def test_overlayfs_file_rewritten_after_it_was_mapped(self):
        pid = self.overlay()
        Path(f"/proc/{pid}/root{self.dir}/merged/plugin.so").write_bytes(
            listing.library("impostor").read_bytes())
        for privileged in (False, True):
            result = self.list("--json", "-p", pid, privileged=privileged)
            providers = {site["provider"] for site in harness.json_lines(result.stdout)}
            self.assertNotIn("impostor", providers)
            self.assertEqual("plugin" not in providers, "plugin.so" in result.stderr, result.stderr)
