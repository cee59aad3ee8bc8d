"""How many of the markers of real programs become jumps, and why the others do not."""

import re
from pathlib import Path
from typing import Callable, Sequence

import copies
import elf
import needs
import ours
from core import Figures, Goal, Method, Need, Row, Sample, Verdict, check_count
from processes import Argv, call
from tracing import output_folder

LEAST_SHARE = 0.98

SITE = re.compile(r"^sdt-trace: (\S+ at 0x\w+.*?) in (/\S+): (jump|breakpoint|refused)(?:: (.+))?$",
                  re.MULTILINE)


def _method(name: str, what: str, need: Need, providers: Sequence[str],
            command: Callable[[], Argv]) -> Method:
    def measure(_scale: float) -> Sample:
        with output_folder() as folder:
            tracer = call([ours.SDT_TRACE, "-b", "jump", "-v", "--count", "--json", "-o",
                           folder / "counts", *(f"{provider}:*" for provider in providers), "--",
                           *command()])
            armed = ours.summary(folder / "counts")["sites"]
        sites = SITE.findall(tracer.err.text)
        notes = [note for file in {site[1] for site in sites} for note in elf.notes(Path(file))]
        check_count("sites", sum(armed.values()), len(notes))
        left = [(place, mechanism, why) for place, _, mechanism, why in sites
                if mechanism != "jump"]
        check_count("sites named as no jumps", len(left), len(notes) - armed["jump"])
        return {"sites": len(notes), "jumps": armed["jump"],
                "unexplained": sum(not why for _, _, why in left),
                "notes": [f"`{place}`: {mechanism}, {why or 'with no reason'}"
                          for place, mechanism, why in left]}

    return Method(name, what, measure, [need], once=True, ours=True)


METHODS = [
    _method("python", "CPython", needs.program(copies.PYTHON), ["python"],
            lambda: [copies.PYTHON, "--version"]),
    _method("ruby", "Ruby", needs.program("ruby3.1"), ["ruby"], lambda: ["ruby3.1", "--version"]),
    _method("postgresql", "PostgreSQL", copies.need_postgresql, ["postgresql"],
            lambda: [copies.postgresql_folder() / "postgres", "--version"]),
    _method("jvm", "OpenJDK", needs.program("java"), ["hotspot*", "hs_private"],
            lambda: ["java", "-XX:-UsePerfData", "--version"]),
]


def _judge(figures: Figures) -> Verdict:
    sites, jumps, unexplained = (sum(figures.median(method.name, key) for method in METHODS)
                                 for key in ("sites", "jumps", "unexplained"))
    return Verdict(f"{jumps} of {sites}, {jumps / sites:.1%}; {unexplained} without a reason", None,
                   jumps >= LEAST_SHARE * sites and not unexplained)


ROW = Row("jumps", "Markers that become jumps", {"sites": "Sites", "jumps": "Jumps"}, METHODS, [
    Goal("jumps in CPython, Ruby, PostgreSQL and the JVM",
         f"{LEAST_SHARE:.0%}, and a reason for the rest", _judge),
])
