"""What every test of the built tools needs: the tools, scratch folders, targets and processes.

    class Listing(harness.Case):
        def test_lists_a_marker(self):
            target = harness.build("guarded.c", flags=["-O0"])
            result = self.call([harness.tool("sdt-list"), target])
            self.assertIn("guarded", result.stdout)

Run one file, class or test with `tests/tools/run.py test_list[.Listing[.test_lists_a_marker]]`.
When the tests are started as root, commands run as `nobody`, from copies that it can read.
"""

import atexit
import contextlib
import ctypes
import functools
import hashlib
import json
import os
import platform
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
TARGETS = SOURCE / "tests" / "targets"
BUILD = Path(os.environ.get("SDTRACE_BUILD", SOURCE / "build")).resolve()

MACHINE = platform.machine()

# True in a guest of scripts/test-guest: a slow machine, thrown away after the run.
EMULATED = "SDTRACE_TEST_GUEST" in os.environ

# Only a hang ever waits this long.
DEADLINE = float(os.environ.get("SDTRACE_TEST_DEADLINE", 180 if EMULATED else 60))

IS_ROOT = os.geteuid() == 0
USER = pwd.getpwnam("nobody") if IS_ROOT else None

PR_SET_CHILD_SUBREAPER = 36

os.umask(0o022)
_ROOT = Path(tempfile.mkdtemp(prefix="sdtrace-test-")).resolve()
_ROOT.chmod(0o755)
atexit.register(shutil.rmtree, _ROOT, ignore_errors=True)

# Compiled targets, which the test files of one run share. It must not outlive a change of sources.
CACHE = Path(os.environ.get("SDTRACE_TEST_CACHE") or tempfile.mkdtemp(dir=_ROOT))

# Orphans, the double-forked monitor among them, become our children: none outlives a test unseen.
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def scaled(count):
    """A count of hits or rounds that is large only to provoke races, cut down under emulation."""
    return max(count // 20, min(count, 10)) if EMULATED else count


def scratch():
    """A new, empty folder that the unprivileged user owns."""
    path = Path(tempfile.mkdtemp(prefix="", dir=_ROOT))
    path.chmod(0o755)
    return give(path)


def give(path):
    """Makes the unprivileged user the owner of a file."""
    if USER:
        os.chown(path, USER.pw_uid, USER.pw_gid)
    return path


def readable(path):
    """A private copy of a file, under its own name, that the unprivileged user can read."""
    return give(Path(shutil.copy(path, scratch())))


@functools.cache
def prefix():
    """The folder with bin/, lib/ and libexec/: the build tree, or a copy for `nobody`."""
    if not USER:
        return BUILD
    stage = _ROOT / "prefix"
    for pattern in ("bin/sdt-*", "lib/*.so*", "libexec/sdtrace/*", "share/sdtrace/*"):
        for path in BUILD.glob(pattern):
            copy = stage / path.relative_to(BUILD)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy, follow_symlinks=False)
            if not copy.is_symlink():
                copy.chmod(0o755)
    return stage


def tool(name):
    """The path of sdt-list, sdt-trace, sdtrace-monitor or libsdtrace.so."""
    for folder in ("bin", "lib", "libexec/sdtrace"):
        if (prefix() / folder / name).exists():
            return prefix() / folder / name
    raise AssertionError(f"{name} has not been built in {BUILD}")


def need(program):
    """The path of a program, or a skip."""
    path = shutil.which(program)
    if not path:
        raise unittest.SkipTest(f"{program} is not installed")
    return Path(path)


def need_root(why):
    if not IS_ROOT:
        raise unittest.SkipTest(f"needs root to {why}")


def build(*sources, flags=(), cc="gcc", name=None):
    """Compiles sources (paths, or names in tests/targets) with -O2 and `flags`, never sanitized.

    The result is shared by the tests of a file; take `readable()` of it to get one to change.
    """
    paths = tuple(TARGETS / source for source in sources)
    return _build(paths, tuple(map(str, flags)), str(cc), name or paths[0].stem)


@functools.cache
def _build(paths, flags, cc, name):
    output = scratch() / name
    if (cc, MACHINE) == ("musl-gcc", "aarch64"):
        flags += ("-mno-outline-atomics",)  # libgcc's helpers need glibc
    return compile_once([need(cc), "-O2", "-D_GNU_SOURCE", *["-DEMULATED"] * EMULATED,
                         f"-I{TARGETS}", "-o", output, *paths, *flags], output)


def compile_once(argv, output):
    """Runs a compiler that writes `output` in an empty folder, or copies what it wrote before.

    Nothing is shared if an input is a scratch file, which can change, or if there is a second
    output such as a .dwo, whose path the first one holds. The result is always a file of its own.
    """
    recipe = repr([output.name if word == output else str(word) for word in argv])
    kept = CACHE / hashlib.sha256(recipe.encode()).hexdigest()
    if kept.exists():
        return give(Path(shutil.copy(kept, output)))
    done = subprocess.run(argv, capture_output=True, text=True, timeout=DEADLINE)
    if done.returncode:
        raise AssertionError(f"{' '.join(map(str, argv))} failed:\n{done.stderr}")
    if str(_ROOT) not in recipe and list(output.parent.iterdir()) == [output]:
        os.replace(shutil.copy(output, f"{kept}.{os.getpid()}"), kept)
    return give(output)


@functools.cache
def build_go(source, *flags):
    """Builds a file of tests/targets with Go."""
    folder = scratch()
    output = folder / Path(source).stem
    subprocess.run([need("go"), "build", *flags, "-o", output, TARGETS / source], check=True,
                   timeout=DEADLINE, env={"HOME": folder, "GOCACHE": CACHE / "go",
                                          "CGO_ENABLED": "0", "GOPROXY": "off", "GOFLAGS": ""})
    return give(output)


def wait_until(condition, what):
    """Polls for a state that nothing announces, such as one in /proc, and returns its value."""
    end = time.monotonic() + DEADLINE
    pause = 0.0005
    while not (value := condition()):
        if time.monotonic() > end:
            raise AssertionError(f"timed out waiting for {what}\n{process_tree()}")
        time.sleep(pause)
        pause = min(pause * 2, 0.02)
    return value


@contextlib.contextmanager
def on_one_cpu():
    """Binds the processes that are started meanwhile to one CPU."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [sorted(allowed)[os.getpid() % len(allowed)]])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def json_lines(text):
    # Not splitlines(): JSON strings may hold U+2028 and other characters that it splits at.
    return [json.loads(line) for line in text.split("\n") if line]


class Stream:
    """One output of a process. A thread drains it, so the process never blocks on a full pipe."""

    def __init__(self, file):
        self._data = bytearray()
        self._position = 0
        self._closed = file is None
        self._changed = threading.Condition()
        if file:
            threading.Thread(target=self._drain, args=(file,), daemon=True).start()

    def _drain(self, file):
        with file:
            while not self._closed:
                try:
                    chunk = os.read(file.fileno(), 1 << 16)
                except OSError:  # a terminal ends with EIO
                    chunk = b""
                with self._changed:
                    self._data += chunk
                    self._closed = not chunk
                    self._changed.notify_all()

    @property
    def text(self):
        """All that has been written so far."""
        return self._data.decode(errors="surrogateescape")

    def expect(self, pattern):
        """Waits for a regular expression to match after the last match, and returns the match."""
        regex = re.compile(pattern, re.MULTILINE)
        with self._changed:
            self._changed.wait_for(
                lambda: self._closed or regex.search(self.text, self._position), DEADLINE)
            match = regex.search(self.text, self._position)
        if not match:
            why = "the output ended" if self._closed else f"timed out\n{process_tree()}"
            raise AssertionError(f"waiting for {pattern!r}: {why}\n{self.text[-4000:]}")
        self._position = match.end()
        return match

    def line(self):
        return self.expect(r"(.*)\n")[1]

    def finish(self):
        with self._changed:
            if not self._changed.wait_for(lambda: self._closed, DEADLINE):
                raise AssertionError(f"a pipe is still open\n{process_tree()}{self.text[-4000:]}")


class Process:
    """A command in a session of its own. `out` and `err` are Streams."""

    def __init__(self, argv, env, cwd, privileged=False, **popen):
        self.argv = [os.fspath(word) if isinstance(word, Path) else str(word) for word in argv]
        self.returncode = None
        options = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if USER and not privileged:
            options.update(user=USER.pw_uid, group=USER.pw_gid, extra_groups=[])
        self._popen = subprocess.Popen(self.argv, env=env, cwd=cwd, bufsize=0,
                                       start_new_session=True, **(options | popen))
        self.pid = self._popen.pid
        self.out = Stream(self._popen.stdout)
        self.err = Stream(self._popen.stderr)

    stdout = property(lambda self: self.out.text)
    stderr = property(lambda self: self.err.text)

    def send(self, line):
        self._popen.stdin.write(f"{line}\n".encode())

    def close_input(self):
        if self._popen.stdin:
            self._popen.stdin.close()

    def kill(self, number=signal.SIGKILL):
        os.kill(self.pid, number)

    def ended(self):
        # The zombie is kept until destroy(), so that its pid cannot name anyone else's process.
        info = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if info:
            self.returncode = info.si_status if info.si_code == os.CLD_EXITED else -info.si_status
        return info is not None

    def wait_for_stop(self):
        """Waits, as a shell does, to be told that all its threads have stopped."""
        wait_until(lambda: os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WNOHANG), "a stop")

    def wait(self, drain=True):
        """Returns the status, -N for signal N. `drain` also waits for the end of its output."""
        try:
            wait_until(self.ended, f"the end of {' '.join(self.argv)}")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.stderr[-4000:]}") from None
        if drain:
            self.out.finish()
            self.err.finish()
        return self.returncode

    def destroy(self):
        """Kills its group. The caller reaps it with the orphans, since a tracer may delay that."""
        self.close_input()
        os.killpg(self.pid, signal.SIGKILL)
        self._popen.returncode = -signal.SIGKILL


def children(parent):
    """The pids of a process's children, zombies included."""
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        try:
            fields = Path("/proc", entry, "stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            continue
        if fields and int(fields[1]) == parent:
            found.append(int(entry))
    return found


def process_tree(parent=os.getpid(), indent="  "):
    """What each thread that the tests started is doing: the first thing to know about a hang."""
    text = ""
    for pid in children(parent):
        try:
            for task in Path(f"/proc/{pid}/task").iterdir():
                status = (task / "status").read_text(errors="replace")
                facts = re.findall(r"^(?:Name|State|TracerPid):\t(.*)", status, re.MULTILINE)
                text += "{}{}/{} {}: {}, tracer {}, in {}\n".format(
                    indent, pid, task.name, *facts, (task / "wchan").read_text())
        except OSError:
            continue
        text += process_tree(pid, indent + "  ")
    return text


def _orphans_are_gone():
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return True
    return False


class Case(unittest.TestCase):
    """Gives a test a folder, `self.dir`, and fails it on a sanitizer report or a stray process."""

    maxDiff = 4000

    def setUp(self):
        self.dir = scratch()
        self._reports = scratch()
        self._processes = []
        self.addCleanup(self._check_sanitizers)
        self.addCleanup(self._end_processes)

    def environment(self):
        log = f"log_path={self._reports}/report"
        env = {
            "PATH": f"{'/usr/local/bin:/usr/bin:/bin' if USER else os.environ['PATH']}:/usr/sbin",
            "HOME": str(self.dir),
            "TMPDIR": str(self.dir),
            "LC_ALL": "C.UTF-8",
            # gcc's UBSan ignores log_path beside ASan, so it aborts and ASan reports the abort.
            "ASAN_OPTIONS": f"{log}:handle_abort=1",
            "UBSAN_OPTIONS": f"{log}:halt_on_error=1:abort_on_error=1:print_stacktrace=1",
        }
        if USER:
            env["LD_LIBRARY_PATH"] = str(prefix() / "lib")
        return env

    def start(self, argv, env=None, cwd=None, **options):
        """Starts a command. `env` adds to the environment; `privileged=True` keeps root."""
        process = Process(argv, self.environment() | (env or {}), cwd or self.dir, **options)
        self._processes.append(process)
        return process

    def call(self, argv, status=0, input=None, **options):
        """Runs a command to its end and checks its status, unless `status` is None."""
        process = self.start(argv, **options)
        if input is not None:
            process.send(input)
        process.close_input()
        process.wait()
        if status is not None:
            self.assertEqual(process.returncode, status,
                             f"{' '.join(process.argv)}\n{process.stdout[-2000:]}{process.stderr}")
        return process

    def _end_processes(self):
        for process in reversed(self._processes):
            process.destroy()
        try:
            wait_until(_orphans_are_gone, "the processes that were left behind")
        except AssertionError:
            names = []
            while strays := children(os.getpid()):
                for pid in strays:
                    names.append(Path(f"/proc/{pid}/comm").read_text().strip())
                    os.kill(pid, signal.SIGKILL)
                wait_until(lambda: os.waitpid(-1, os.WNOHANG)[0], "a stray process to die")
            self.fail(f"left behind: {sorted(set(names))}")

    def _check_sanitizers(self):
        reports = [path.read_text(errors="replace") for path in self._reports.iterdir()]
        reports += [p.stderr for p in self._processes if ": runtime error: " in p.stderr]
        if reports:
            self.fail("sanitizer report:\n" + "\n".join(reports))
