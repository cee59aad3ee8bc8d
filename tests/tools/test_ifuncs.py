"""An IFUNC's name stands for the implementation that the target chose, and for no other."""

import harness
from behaviour import EVERY, MONITORED, each, only
from calls import CallBehaviour, both, journal
from disassembly import libc

LINES = [f"measure {'x' * length}" for length in (0, 9, 70)]


def linked_in(choice, *flags):
    def build():
        program = harness.build("calls/chooser.c", "calls/chosen.c",
                                flags=[f"-DCHOICE={choice}", *flags])
        return program, program

    return build


def in_a_library(choice, binding):
    def build():
        library = harness.build("calls/chosen.c", flags=[f"-DCHOICE={choice}", "-shared", "-fPIC"],
                                name="libchosen.so")
        return harness.build("calls/chooser.c", flags=[library, f"-Wl,-z,{binding}"]), library

    return build


# Each gives the program, and the file with the IFUNC.
BUILDS = {"pie": linked_in(0), "fixed": linked_in(1, "-fno-pie", "-no-pie"),
          "static": linked_in(1, "-static"), "static_pie": linked_in(0, "-static-pie"),
          "library": in_a_library(1, "now"), "lazy_library": in_a_library(0, "lazy")}


class Ifuncs(CallBehaviour):
    def launched(self, probes, command):
        """The trace, and what the target printed."""
        process = self.launch(probes, command)
        for line in LINES:
            process.send(line)
        return self.finish(process), process.stdout

    def attached(self, probes, command, lines_before=0):
        target = self.start(command)
        target.out.expect("^ready")
        for _ in range(lines_before):
            target.send("")
            target.out.expect("^length.*\n")
        before = target.stdout
        tracer = self.attach(probes, target.pid)
        for line in LINES:
            target.send(line)
        target.close_input()
        self.assertEqual(target.wait(), 0)
        return self.finish(tracer), target.stdout.removeprefix(before)

    def check(self, build, run, **options):
        program, file = build()
        trace, output = run(both(f"{file}:traced_pick"), [program], **options)
        self.assert_calls(trace, journal(output))

    @each(BUILDS)
    def test_launched(self, build):
        self.check(build, self.launched)

    @only(*MONITORED)
    @each(BUILDS)
    def test_attached(self, build):
        """A kernel backend does not see an earlier choice, and probes every implementation."""
        self.check(build, self.attached, lines_before=1)

    @only(*EVERY)
    def test_attached_before_the_choice(self):
        self.check(BUILDS["lazy_library"], self.attached)

    @each({f"{link}_{how}": (link, how) for link in ("pie", "static")
           for how in ("launched", "attached")})
    def test_strlen(self, case):
        link, how = case
        program, _ = BUILDS[link]()
        file, command = program, [program]
        if link != "static":
            file = harness.readable(libc())
            command = ["env", f"LD_LIBRARY_PATH={file.parent}", program]
        trace, _ = getattr(self, how)(
            [f"uprobe:{file}:strlen(s=str(arg0))", f"uretprobe:{file}:strlen(n=retval)"], command)
        self.assertEqual([hit["probe"] for hit in trace.hits],
                         ["uprobe:strlen", "uretprobe:strlen"] * (len(trace.hits) // 2))
        calls = zip(trace.values("s", index=0), trace.values("n", index=1))
        self.assertEqual([call for call in calls if call[0].startswith("measure")],
                         [(line, len(line)) for line in LINES])
