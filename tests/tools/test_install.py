"""What `cmake --install` leaves, used from another place than it was installed to."""

import functools
import os
import re
import shlex
import subprocess
import unittest

import harness

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def run(*argv, **environment):
    done = subprocess.run(argv, capture_output=True, text=True, timeout=harness.DEADLINE,
                          env=os.environ | environment)
    if done.returncode:
        raise AssertionError(f"{shlex.join(map(str, argv))} failed:\n{done.stderr}")
    return done.stdout


@functools.cache
def setting(name):
    cache = (harness.BUILD / "CMakeCache.txt").read_text()
    return re.search(rf"^{name}:\w+=(.*)$", cache, re.MULTILINE)[1]


def cmake():
    return harness.need(setting("CMAKE_COMMAND"))


def sanitizers():
    on = setting("SDTRACE_SANITIZE").upper() in ("ON", "TRUE", "YES", "1")
    return ["-fsanitize=address,undefined"] if on else []


@functools.cache
def prefix():
    for folder in ("BINDIR", "LIBDIR", "LIBEXECDIR", "INCLUDEDIR"):
        if os.path.isabs(setting(f"CMAKE_INSTALL_{folder}")):
            raise unittest.SkipTest(
                f"CMAKE_INSTALL_{folder} is absolute, so the prefix cannot move")
    top = harness.scratch()
    run(cmake(), "--install", harness.BUILD, "--prefix", top / "first", DESTDIR="")
    return (top / "first").rename(top / "moved")


def installed(folder, name=""):
    return prefix() / setting(f"CMAKE_INSTALL_{folder}") / name


def pkg_config(*options, package="libsdtrace"):
    search = f"{installed('LIBDIR', 'pkgconfig')}:{os.environ.get('PKG_CONFIG_PATH', '')}"
    return shlex.split(
        run(harness.need("pkg-config"), *options, package, PKG_CONFIG_PATH=search))


def declared():
    header = installed("INCLUDEDIR", "sdtrace.h").read_text()
    return set(re.findall(r"^SDTRACE_API [^(]*?(\w+)\(", header, re.MULTILINE))


def symbols(*arguments):
    lines = run("nm", "--defined-only", "--extern-only", *arguments).splitlines()
    return {words[2] for words in map(str.split, lines) if len(words) == 3 and words[1] != "A"}


def dynamic(path, tag):
    return re.findall(rf"\({tag}\).*\[(.*)\]", run("readelf", "-d", path, LC_ALL="C"))


class Install(harness.Case):
    def environment(self):
        return {
            name: value
            for name, value in super().environment().items() if name != "LD_LIBRARY_PATH"
        }

    def check_consumer(self, compiler, language, libraries):
        """The program goes into the prefix, where a static library looks for the monitor."""
        program = installed("BINDIR", self._testMethodName)
        self.addCleanup(program.unlink, missing_ok=True)
        run(compiler, *language, *STRICT, *sanitizers(), *pkg_config("--cflags"), "-o", program,
            harness.TARGETS / "consumer.c", "-x", "none", *libraries)
        done = self.call([program, "test:tick", harness.build("talker.c"), "ticks", 100, 1])
        self.assertEqual(done.stdout, f"{sum(range(100))}\n")
        return program

    def shared(self):
        return [*pkg_config("--libs"), f"-Wl,-rpath,{installed('LIBDIR')}"]

    def test_the_tools_work(self):
        target = harness.build("talker.c")
        self.assertIn("tick", self.call([installed("BINDIR", "sdt-list"), target]).stdout)
        done = self.call(
            [installed("BINDIR", "sdt-trace"), "--json", "test:tick", "--", target, "ticks", 5, 1])
        self.assertEqual(harness.json_lines(done.stdout)[-1]["hits"], 5)

    def test_no_run_path_leaves_the_prefix(self):
        programs = [*installed("BINDIR").iterdir(), installed("LIBDIR", "libsdtrace.so"),
                    installed("LIBEXECDIR", "sdtrace/sdtrace-monitor")]
        for program in programs:
            for path in dynamic(program, "(?:RUNPATH|RPATH)"):
                self.assertRegex(path, r"^\$ORIGIN[^:]*$", program)

    def test_a_missing_monitor_is_named(self):
        monitor = installed("LIBEXECDIR", "sdtrace/sdtrace-monitor")
        if os.path.exists(
                os.path.join(setting("CMAKE_INSTALL_PREFIX"), monitor.relative_to(prefix()))):
            self.skipTest("another copy is installed at the configured prefix")
        self.addCleanup(monitor.rename(self.dir / monitor.name).rename, monitor)
        done = self.call([installed("BINDIR", "sdt-trace"), "a:b", "--", "true"], status=125,
                         env={"PATH": f"{self.dir}:/usr/bin:/bin"})
        self.assertIn("sdtrace-monitor", done.stderr)

    def test_c_with_the_shared_library(self):
        program = self.check_consumer(setting("CMAKE_C_COMPILER"), ["-std=c99"], self.shared())
        self.assertIn("libsdtrace.so.1", dynamic(program, "NEEDED"))

    def test_cxx_with_the_shared_library(self):
        self.check_consumer(harness.need("g++"), ["-x", "c++", "-std=c++11"], self.shared())

    def test_the_example_counts(self):
        program = self.dir / "count"
        run(setting("CMAKE_C_COMPILER"), *STRICT, *sanitizers(), harness.SOURCE / "examples/count.c",
            "-o", program, *pkg_config("--cflags"), *self.shared())
        target = harness.build("filtered.c")
        self.assertEqual(self.call([program, "test:flood", target, "flood"]).stdout,
                         "20000 hits, 0 lost\n")
        self.assertIn("test:flood", self.call([program, "test:flod", target, "flood"], 1).stderr)

    def test_the_static_library(self):
        libraries = pkg_config("--static", "--libs")
        # A sanitized program cannot be wholly static.
        libraries = (["-l:libsdtrace.a" if word == "-lsdtrace" else word for word in libraries]
                     if sanitizers() else ["-static", *libraries])
        program = self.check_consumer(setting("CMAKE_C_COMPILER"), [], libraries)
        self.assertNotIn("libsdtrace.so.1", dynamic(program, "NEEDED"))

    def test_the_shared_library_exports_the_header_with_versions(self):
        exported = symbols("--dynamic", installed("LIBDIR", "libsdtrace.so"))
        self.assertGreater(len(declared()), 30)
        self.assertEqual({re.sub(r"@@SDTRACE_[\d.]+$", "@", name) for name in exported},
                         {f"{name}@" for name in declared()})

    def test_the_archive_shows_no_inner_name(self):
        self.assertEqual(symbols(installed("LIBDIR", "libsdtrace.a")), declared())

    def test_libsdtprovider(self):
        flags = pkg_config("--static", "--cflags", "--libs", package="libsdtprovider")
        for library in ("libsdtprovider.so", "libsdtprovider.a"):
            run(setting("CMAKE_C_COMPILER"), *sanitizers(), "-D_GNU_SOURCE", f"-I{harness.TARGETS}",
                "-o", self.dir / "runtime", harness.TARGETS / "markers/runtime.c", "-pthread",
                *(f"-l:{library}" if word == "-lsdtprovider" else word for word in flags),
                f"-Wl,-rpath,{installed('LIBDIR')}")
            self.assertEqual(self.call([self.dir / "runtime", "load"]).stdout, "0\n")
        header = installed("INCLUDEDIR", "sdt/provider.h").read_text()
        exported = symbols("--dynamic", installed("LIBDIR", "libsdtprovider.so"))
        self.assertEqual({name.split("@@SDTPROVIDER_")[0] for name in exported},
                         set(re.findall(r"^SDT_API [^(]*?(\w+)\(", header, re.MULTILINE)))
        self.assertTrue(installed("INCLUDEDIR", "sdt/sdt.h").exists())

    def test_the_versions_agree(self):
        self.assertEqual(
            self.call([installed("BINDIR", "sdt-trace"), "--version"]).stdout.split()[1:],
            pkg_config("--modversion"))

    def test_a_plain_build_needs_no_test_tools_and_is_optimised(self):
        run(cmake(), "-S", harness.SOURCE, "-B", self.dir, "-DBUILD_TESTING=OFF",
            "-G", setting("CMAKE_GENERATOR"))
        self.assertNotRegex((self.dir / "CMakeCache.txt").read_text(), "(?i)cunit_|python3_")
        self.assertIn(" -O2 ", (self.dir / "compile_commands.json").read_text())
