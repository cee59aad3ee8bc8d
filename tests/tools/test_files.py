"""Where the files are: what is traced and listed is what the target really maps."""

import os
import shlex
import shutil

import harness
import procfs
import puppet as puppets
from behaviour import MONITORED, OWN_FAILURE, each, only
from puppet import GUARDED, PuppetBehaviour, plugin

PLUGIN = "test:plugin(stage=str(arg0), flavour=arg1)"
CALLS = [("call", 0)] * 2

ODD_NAMES = {"spaces": "a b  c ", "newline": "a\nb", "escape": "a\\012b", "quotes": "a\"b'c:d*",
             "unicode": "größe☃", "not_utf8": os.fsdecode(b"a\xffb"), "deleted": "a (deleted)"}


def decoy_program():
    """The same markers at other offsets: a tracer that trusts the path corrupts the target."""
    return puppets.program("-O0", "-no-pie")


def decoy_plugin():
    return plugin("-O0", "-DFLAVOUR=1")


class Files(PuppetBehaviour):
    def listed(self, pid, name):
        """The live semaphores that sdt-list shows for a marker."""
        result = self.call([harness.tool("sdt-list"), "--json", "-m", f"test:{name}", "-p", pid])
        return [site["enabled"] for site in harness.json_lines(result.stdout)]

    def check_program(self, puppet, pid=None):
        pid = pid or puppet.pid
        code = self.code(pid)
        self.assertEqual(self.listed(pid, "guarded"), [0])
        tracer = self.attach([GUARDED], pid)
        self.assertEqual(self.listed(pid, "guarded"), [1])
        fired = puppet.fire(3)
        trace = self.detach(tracer)
        self.assertEqual(trace.values(pid=pid, tid=pid), fired)
        self.assertTrue(self.code(pid) == code, "the code is not as it was")
        self.assertEqual(puppet.semaphore(), 0)
        return trace

    def check_plugin(self, puppet, pid=None):
        pid = pid or puppet.pid
        tracer = self.attach([PLUGIN], pid)
        self.assertEqual(self.listed(pid, "plugin"), [1])
        self.assertEqual(puppet.call(2), 1)
        self.assertEqual(self.detach(tracer).rows(), CALLS)
        self.assertEqual(puppet.call(1), 0)

    @staticmethod
    def code(pid):
        """From memory, since here the paths in /proc/PID/maps lead to other files or to none."""
        return [procfs.read(pid, m.start, m.end - m.start) for m in procfs.mappings(pid)
                if "x" in m.permissions and m.path.startswith("/")
                and "sdtrace-arena" not in m.path]


class Paths(Files):
    @each(ODD_NAMES)
    def test_program_named_with(self, name):
        path = shutil.copy(puppets.program(), self.dir / name)
        trace = self.check_program(self.puppet(path))
        wanted = os.fsencode(path).decode(errors="replace")
        self.assertEqual({hit["file"] for hit in trace.hits}, {wanted})

    @only(*MONITORED)
    @each(ODD_NAMES)
    def test_library_in_a_folder_named_with(self, name):
        (self.dir / name).mkdir()
        shutil.copy(plugin(), self.dir / name / name)
        (self.dir / "link").symlink_to(self.dir / name / name)
        puppet = self.puppet()
        puppet.load(self.dir / "link")
        self.check_plugin(puppet)

    def test_program_named_by_a_link_beside_it(self):
        shutil.copy(puppets.program(), self.dir / "multicall")
        shutil.copy(puppets.program(), self.dir / "twin")
        (self.dir / "applet").symlink_to("multicall")
        (self.dir / "other").symlink_to("twin")
        puppet = self.puppet(self.dir / "applet")
        tracer = self.attach([f"usdt:applet:{GUARDED}"], puppet.pid)
        fired = puppet.fire(3)
        self.assertEqual(self.detach(tracer).values(), fired)
        for name in ("other", "twin"):
            self.call(self.sdt_trace(f"usdt:{name}:{GUARDED}", "-p", puppet.pid), OWN_FAILURE)

    def test_deleted_program(self):
        path = harness.readable(puppets.program())
        puppet = self.puppet(path)
        path.unlink()
        shutil.copy(decoy_program(), f"{path} (deleted)")
        self.check_program(puppet)

    def test_replaced_program(self):
        path = harness.readable(puppets.program())
        puppet = self.puppet(path)
        os.replace(harness.readable(decoy_program()), path)
        self.check_program(puppet)

    @only(*MONITORED)
    def test_library_replaced_while_traced(self):
        path = harness.readable(plugin())
        puppet = self.puppet()
        puppet.load(path)
        tracer = self.attach([PLUGIN], puppet.pid)
        os.replace(harness.readable(decoy_plugin()), path)
        puppet.become("fork")
        puppet.load(decoy_plugin())
        puppet.ask("dlclose")
        self.assertEqual(puppet.call(2), 1)
        self.assertEqual([row for row in self.detach(tracer).rows() if row[1] == 0], CALLS)
        self.assertEqual(puppet.call(1), 0)

    @only(*MONITORED)
    def test_library_replaced_before_the_attach(self):
        """Without privilege no way leads to the old file. That is said, and the decoy not used."""
        path = harness.readable(plugin())
        puppet = self.puppet()
        puppet.load(path)
        os.replace(harness.readable(decoy_plugin()), path)
        result = self.call(self.sdt_trace(PLUGIN, "-p", puppet.pid), OWN_FAILURE)
        self.assertIn(str(path), result.stdout + result.stderr)
        self.assertRegex(result.stdout + result.stderr, "CAP_(SYS_ADMIN|CHECKPOINT_RESTORE)")
        self.assertEqual(puppet.call(1), 0)

    def test_library_in_a_memfd(self):
        puppet = self.puppet()
        puppet.load(plugin(), "memfd")
        self.check_plugin(puppet)

    @only(*MONITORED)
    def test_memfds_of_one_name_loaded_while_traced(self):
        puppet = self.launch_puppet([PLUGIN])
        for library in (plugin(), decoy_plugin()):
            puppet.load(library, "memfd")
            self.assertEqual(puppet.call(1), 1)
        rows = [row for row in self.finish(puppet.process).rows() if row[0] != "destructor"]
        self.assertEqual(rows, [(stage, flavour) for flavour in (0, 1)
                                for stage in ("resolver", "constructor", "call")])

    def test_program_in_a_memfd(self):
        with open(os.memfd_create("program"), "wb") as memory:
            memory.write(puppets.program().read_bytes())
            memory.flush()
            number = memory.fileno()
            puppet = self.puppet(f"/proc/self/fd/{number}", pass_fds=[number])
        puppet.ask("close-descriptors")
        self.check_program(puppet)


class Namespaces(Files):
    """The unprivileged user makes these in a user namespace of its own."""

    def unshare(self, setup, *command, options=()):
        argv = [harness.need("unshare"), "--map-root-user", "--mount", *options, "sh", "-ec"]
        trial = self.call([*argv, setup], None)
        if trial.returncode:
            self.skipTest(f"cannot make the namespace: {trial.stderr.strip()}")
        return [*argv, f"{setup}; exec {shlex.join(map(str, command))}"]

    def hidden(self, mount, options=()):
        """A puppet and a plug-in in ./root, where the tracer's own namespace has decoys."""
        for folder, files in {"lower": (puppets.program(), plugin()),
                              "root": (decoy_program(), decoy_plugin()), "layer": ()}.items():
            (self.dir / folder).mkdir()
            for file in files:
                shutil.copy(file, self.dir / folder)
        return self.unshare(mount, self.dir / "root/puppet", options=options)

    MOUNTS = {
        "bind": "mount --bind lower root",
        "tmpfs": "mount -t tmpfs none root; cp lower/* root",
        "overlay": "mount -t tmpfs none layer; mkdir layer/upper layer/work; mount -t overlay "
                   "-o lowerdir=lower,upperdir=layer/upper,workdir=layer/work none root",
    }

    @each(MOUNTS)
    def test_attach_to_files_on(self, mount):
        puppet = self.puppet(*self.hidden(mount))
        puppet.load(self.dir / "root/libplugin.so")
        self.check_program(puppet)
        self.check_plugin(puppet)

    @only(*MONITORED)
    @each(MOUNTS)
    def test_launch_into(self, mount):
        puppet = self.launch_puppet([GUARDED, PLUGIN], *self.hidden(mount))
        fired = puppet.fire(3)
        puppet.load(self.dir / "root/libplugin.so")
        puppet.call(2)
        trace = self.finish(puppet.process)
        self.assertEqual(trace.values(probe=GUARDED), fired)
        self.assertEqual(trace.rows(probe="test:plugin")[2:-1], CALLS)

    def test_root_without_proc_or_dev(self):
        shutil.copy(puppets.program("-static"), self.dir / "puppet")
        self.check_program(self.puppet(*self.unshare("true", "chroot", self.dir, "/puppet")))

    def test_pids_are_the_tracers(self):
        puppet = self.puppet(*self.unshare("true", puppets.program(),
                                           options=["--pid", "--fork", "--mount-proc"]))
        self.assertEqual(puppet.pid, 1)
        [init] = harness.children(puppet.process.pid)
        self.check_program(puppet, init)

        tracer = self.attach([GUARDED], init)
        puppet.become("fork")
        puppet.become("thread")
        [child] = harness.children(init)
        [thread] = set(procfs.threads(child)) - {child}
        fired = puppet.fire(3)
        trace = self.detach(tracer)
        self.assertEqual(trace.values(pid=child, tid=thread), fired)
        self.assertEqual([(fork["pid"], fork["child"]) for fork in trace.of("fork")],
                         [(init, child)])

    def test_launch_into_a_pid_namespace(self):
        command = self.unshare("true", puppets.program(), options=["--pid", "--fork"])
        puppet = self.launch_puppet([self.guarded_after_exec()], *command)
        fired = puppet.fire(3)
        trace = self.finish(puppet.process)
        self.assertEqual(trace.values(pid=trace.of("fork")[-1]["child"]), fired)
