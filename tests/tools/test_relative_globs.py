"""A FILE that is a relative path with wildcards starts where the tracer runs."""

import shutil

import harness
from behaviour import Behaviour, each
from test_variables import once

LOADER = """
#include <dlfcn.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (chdir("/") < 0)
        return 1;
    for (int i = 1; i < argc; i++)
        ((void (*)(int))dlsym(dlopen(argv[i], RTLD_NOW), "f"))(i);
    return 0;
}
"""


class RelativeGlobs(Behaviour):
    def setUp(self):
        super().setUp()
        (self.dir / "loader.c").write_text(LOADER)
        (self.dir / "f.c").write_text("volatile int last;\nvoid f(int n) { last = n; }\n")
        self.loader = harness.build(self.dir / "loader.c")
        self.library = harness.build(self.dir / "f.c", flags=["-shared", "-fPIC"])
        # The wildcards in the name of this folder are none of the probe's.
        self.top = self.dir / "t?p[1]"
        self.files = [self.place(name) for name in (
            "t?p[1]/build/a.so", "t?p[1]/other/b.so", "top[1]/build/c.so", "t?p[1]/build/d.so.1.2")]
        (self.top / "build/d.so").symlink_to("d.so.1.2")
        (self.top / "link").symlink_to("build")

    def place(self, name):
        (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(self.library, self.dir / name)

    def matched(self, pattern, where="."):
        trace = self.trace([f"uprobe:{pattern}:f(i32(arg0))"], [self.loader, *self.files],
                           cwd=self.top / where)
        return [row[0] for row in trace.rows()]

    def test_files_and_links_there_match(self):
        # The kernel backends would learn of a dlopen too late.
        self.loader = harness.build(self.dir / "loader.c",
                                    flags=["-Wl,--no-as-needed", *self.files])
        self.assertEqual(self.matched("./build/*.so"), [1, 4])

    @once
    @each({"bare": ("build/?.so", "."), "upwards": ("../build/*.so", "other"),
           "through_a_link": ("link/*.so", ".")})
    def test_spellings(self, case):
        self.assertEqual(self.matched(*case), [1, 4])

    @once
    def test_a_folder_that_comes_later(self):
        harness.give(self.top)
        script = f'mkdir new && cp {self.library} new/e.so && exec {self.loader} "$PWD/new/e.so"'
        trace = self.trace(["uprobe:./new/*.so:f(i32(arg0))"], ["sh", "-c", script], cwd=self.top)
        self.assertEqual(trace.rows(), [(1,)])
