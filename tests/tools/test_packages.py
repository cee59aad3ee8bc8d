"""Each way to adopt the library, away from the checkout and its build, traces python3.11."""

import collections
import functools
import os
import re
import shlex
import shutil
import subprocess

import harness
from behaviour import WORKLOADS

ADOPTER = harness.TARGETS / "adopter"
PYTHON = "/usr/bin/python3.11"
JOBS = len(os.sched_getaffinity(0))


def run(*argv, cwd=None, **environment):
    harness.need(argv[0])
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, cwd=cwd,
                          timeout=5 * harness.DEADLINE, env=os.environ | environment)
    if done.returncode:
        raise AssertionError(f"{shlex.join(done.args)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@functools.cache
def repository():
    """The sources as they are now, committed or not."""
    harness.need("git")
    copy = harness.scratch() / "libsdtrace"
    shutil.copytree(harness.SOURCE, copy, ignore=lambda folder, names: [
        name for name in names if name == ".git" or os.path.exists(f"{folder}/{name}/CMakeCache.txt")])
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-C", copy]
    run(*git, "init", "-q", "-b", "main")
    run(*git, "add", "-A")
    run(*git, "commit", "-q", "--no-verify", "--no-gpg-sign", "-m", "Copy")
    return copy


def build(source, *options, folder=None):
    folder = folder or harness.scratch() / "build"
    run("cmake", "-S", source, "-B", folder, *options)
    run("cmake", "--build", folder, "--parallel", JOBS)
    return folder


@functools.cache
def package():
    """A .deb from a clone. Neither the clone nor its build is left. Optimising only takes time."""
    for program in ("cpack", "dpkg-shlibdeps", "file"):
        harness.need(program)
    top = harness.scratch()
    run("git", "clone", "-q", f"file://{repository()}", top / "clone")
    folder = build(top / "clone", "-DBUILD_TESTING=OFF", "-DCMAKE_INSTALL_PREFIX=/usr",
                   "-DCMAKE_BUILD_TYPE=None")
    run("cpack", cwd=folder)
    [made] = folder.glob("*.deb")
    kept = made.rename(top / made.name)
    shutil.rmtree(folder)
    shutil.rmtree(top / "clone")
    return kept


@functools.cache
def unpacked():
    top = harness.scratch()
    run("dpkg-deb", "--extract", package(), top / "root")
    return (top / "root/usr").rename(top / "moved")


class Adopting(harness.Case):
    def environment(self):
        return {name: value for name, value in super().environment().items()
                if name != "LD_LIBRARY_PATH"}

    def setUp(self):
        super().setUp()
        harness.need("cmake")
        self.python = [harness.need(PYTHON), "-I", "-S", harness.readable(WORKLOADS / "py_calls.py")]

    def check_names(self, names):
        counts = collections.Counter(names)
        self.assertEqual([counts[name] for name in ("leaf", "fib", "boom")], [1000, 177, 3])

    def check_program(self, program):
        self.check_names(self.call([program, *self.python]).stdout.split())

    def check_project(self, way, *options, folder=None):
        # package() tries make.
        folder = build(ADOPTER, "-GNinja", f"-DWAY={way}", *options, folder=folder)
        self.check_program(folder / "shared")
        self.check_program(folder / "static")
        self.assertIn("Total Tests: 0", run("ctest", "-N", cwd=folder))
        return folder


class Deb(Adopting):
    def test_its_control_files(self):
        depends = re.findall(r"(?:^|, )([^ ,\n]+)", run("dpkg-deb", "--field", package(), "Depends"))
        for library in ("libdw1", "libelf1"):
            self.assertTrue(any(name.startswith(library) for name in depends), depends)
        self.assertFalse(any("capstone" in name for name in depends), depends)
        self.assertIn("ldconfig", run("dpkg-deb", "--info", package(), "postinst"))
        listing = run("dpkg-deb", "--contents", package()).splitlines()
        self.assertEqual({line.split()[1] for line in listing}, {"root/root"})
        self.assertEqual([line for line in listing if line[0] != "l" and "w" in line[4:10]], [])

    def test_the_tools(self):
        self.assertIn("function__return", self.call([unpacked() / "bin/sdt-list", PYTHON]).stdout)
        lines = self.call([unpacked() / "bin/sdt-trace", "--json",
                           "python:function__return(name=str(arg1))", "--", *self.python]).stdout
        self.check_names(line["args"]["name"] for line in harness.json_lines(lines)
                         if line["type"] == "hit")

    def test_pkg_config_without_other_packages(self):
        [folder] = unpacked().glob("**/pkgconfig")

        def ask(*words):
            return shlex.split(run("pkg-config", *words, PKG_CONFIG_LIBDIR=str(folder),
                                   PKG_CONFIG_PATH=""))

        both = ["--cflags", "--libs", "libsdtrace", "libsdtprovider"]
        [monitor] = ask("--variable=monitor", "libsdtrace")
        for flags in ([*ask(*both), f"-Wl,-rpath,{folder.parent}"],
                      ["-static", f'-DMONITOR="{monitor}"', *ask("--static", *both)]):
            self.check_program(harness.build(ADOPTER / "adopter.c", flags=flags))

    def test_find_package(self):
        self.check_project("find_package", f"-DCMAKE_PREFIX_PATH={unpacked()}")

    def test_find_package_names_what_static_linking_lacks(self):
        with self.assertRaisesRegex(AssertionError, r"apt-get\s+install"):
            run("cmake", "-S", ADOPTER, "-B", self.dir, "-DWAY=find_package",
                f"-DCMAKE_PREFIX_PATH={unpacked()}", PKG_CONFIG_LIBDIR="/nowhere", PKG_CONFIG_PATH="")


class Source(Adopting):
    def test_add_subdirectory_and_then_fetch_content_install_and_move(self):
        """Both ways build the same clone in the same folder, so the library is compiled once."""
        folder = harness.scratch() / "build"
        fetch = ["FetchContent", f"-DFROM=file://{repository()}"]
        run("cmake", "-S", ADOPTER, "-B", folder, "-GNinja", f"-DWAY={fetch[0]}", fetch[1])

        self.check_project("add_subdirectory", f"-DFROM={folder}/_deps/sdtrace-src", folder=folder)
        self.assertTrue((folder / "_deps/sdtrace-build/lib").is_dir())
        self.assertFalse((folder / "_deps/sdtrace-build/bin/sdt-trace").exists())
        self.assertFalse((folder / "CPackConfig.cmake").exists())

        self.check_project(*fetch, folder=folder)
        run("cmake", "--install", folder, "--prefix", self.dir / "first", DESTDIR="")
        shutil.rmtree(folder)
        self.check_program((self.dir / "first").rename(self.dir / "moved") / "bin/shared")
