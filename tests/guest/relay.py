"""Runs the host's compilers for a guest, whose own would take minutes under emulation.

relay_stub.py leaves a request in a shared folder. The guest's $TMPDIR, the mirror, has the same
path on both sides: the files that a command names there are copied in, and its outputs back.
"""

import concurrent.futures
import marshal
import os
import re
import shutil
import subprocess
import traceback
from pathlib import Path

DEADLINE = 300

GO_ARCHITECTURE = {"aarch64": "arm64", "x86_64": "amd64"}
GO_SETTINGS = ("CGO_ENABLED", "GOFLAGS")


class Relay:
    def __init__(self, machine, sysroot, work, go_cache):
        self._sysroot = sysroot
        self._exchange = work / "exchange"
        self._mirror = work / "tmp"
        self._mirror.mkdir()
        (self._exchange / "mirror").write_text(str(self._mirror))
        self._pool = concurrent.futures.ThreadPoolExecutor()
        self.tools = self._installed_tools(machine, work)
        self._environment = {
            "PATH": os.environ["PATH"], "HOME": str(work), "LC_ALL": "C.UTF-8",
            "GOARCH": GO_ARCHITECTURE[machine], "GOCACHE": str(go_cache), "GOPROXY": "off",
            "CC": " ".join(self.tools["gcc"]),
        }

    def _installed_tools(self, machine, work):
        """A tool's name in the guest: the command that does its job on the host."""
        triple, sysroot = f"{machine}-linux-gnu", f"--sysroot={self._sysroot}"
        specs = work / "musl-gcc.specs"
        original = self._sysroot / f"usr/lib/{machine}-linux-musl/musl-gcc.specs"
        specs.write_text(original.read_text().replace("/usr/", f"{self._sysroot}/usr/"))
        tools = {
            "cc": [f"{triple}-gcc", sysroot],
            "gcc": [f"{triple}-gcc", sysroot],
            "g++": [f"{triple}-g++", sysroot],
            "musl-gcc": [f"{triple}-gcc", f"-specs={specs}"],
            "clang": ["clang", f"--target={triple}", sysroot, "--gcc-toolchain=/usr"],
            "clang++": ["clang++", f"--target={triple}", sysroot, "--gcc-toolchain=/usr"],
            "ld.lld": ["ld.lld"],
            "ld.mold": ["ld.mold"],
            "objdump": [f"{triple}-objdump"],
            "go": ["go"],
        }
        # A cross gcc looks for other linkers only under its own prefix and in -B folders.
        linkers = work / "linkers"
        linkers.mkdir()
        for name in ("ld.lld", "ld.mold"):
            if path := shutil.which(name):
                (linkers / name).symlink_to(path)
        for name in ("cc", "gcc", "g++", "musl-gcc"):
            tools[name].append(f"-B{linkers}")
        return {name: argv for name, argv in tools.items() if shutil.which(argv[0])}

    def poll(self):
        """Starts on the requests that have arrived."""
        for path in self._exchange.glob("*.request"):
            request = marshal.loads(path.read_bytes())
            path.unlink()
            self._pool.submit(self._answer, request, path.with_suffix(""))

    def _answer(self, request, job):
        try:
            reply = self._run(request)
        except (OSError, subprocess.TimeoutExpired):
            reply = dict(status=1, stdout=b"", stderr=traceback.format_exc().encode(), files={})
        job.write_bytes(marshal.dumps(reply))
        job.chmod(0o644)
        job.rename(job.with_suffix(".reply"))

    def _run(self, request):
        name, *words = request["argv"]
        files = {Path(path): content for path, content in request["files"].items()}
        self._copy_in(files)
        settings = {key: value for key, value in request["environment"].items()
                    if key in GO_SETTINGS}
        done = subprocess.run(
            [*self.tools[name], *map(self._on_host, words)], input=request["stdin"],
            cwd=request["cwd"] if os.path.isdir(request["cwd"]) else self._mirror,
            env=self._environment | settings, capture_output=True, timeout=DEADLINE)
        return dict(status=done.returncode, stdout=done.stdout, stderr=done.stderr,
                    files=dict(self._outputs(files)))

    def _on_host(self, word):
        """The guest's /usr and /lib are the sysroot's."""
        match = re.fullmatch(r"(-[IL])?(/(?:usr|lib)/.*)", word)
        if match and os.path.exists(f"{self._sysroot}{match[2]}"):
            return f"{match[1] or ''}{self._sysroot}{match[2]}"
        return word

    @staticmethod
    def _copy_in(files):
        for path, content in files.items():
            if content is None:
                path.mkdir(parents=True, exist_ok=True)
                for stale in path.iterdir():
                    if stale not in files and not stale.is_dir():
                        stale.unlink()
            else:
                path.unlink(missing_ok=True)
                if isinstance(content, str):
                    path.symlink_to(content)
                else:
                    path.write_bytes(content)

    @staticmethod
    def _outputs(files):
        for folder in (path for path, content in files.items() if content is None):
            for path in folder.iterdir():
                if path.is_file() and not path.is_symlink():
                    if (content := path.read_bytes()) != files.get(path):
                        yield str(path), (path.stat().st_mode & 0o777, content)
