"""Listing the markers of libjvm to a file."""

import re
import statistics
from typing import Callable

import copies
import elf
import needs
import ours
from core import Method, Row, Sample, check_count, scaled
from goals import within
from processes import Argv, Process
from tracing import output_folder

REPEATS = 20


def _method(name: str, what: str, command: Argv, count_sites: Callable[[str], int]) -> Method:
    def measure(scale: float) -> Sample:
        library = copies.jdk() / copies.LIBJVM
        times = []
        with output_folder() as folder:
            for _ in range(scaled(REPEATS, scale)):
                with (folder / "list").open("wb") as file:
                    with Process([*command, library], stdout=file) as lister:
                        times.append(lister.wait() - lister.started)
            sites = count_sites((folder / "list").read_text())
        check_count("sites", sites, len(elf.notes(library)))
        return {"ms": statistics.median(times) * 1e3, "sites": sites}

    return Method(name, what, measure, [needs.program("java"), needs.program("readelf")])


ROW = Row("list", "Listing libjvm", {"ms": "ms", "sites": "Sites"}, [
    _method("sdt-list", "`sdt-list`", [ours.SDT_LIST],
            lambda text: sum(map(int, re.findall(r"^\w+:\w+ +(\d+) ", text, re.MULTILINE)))),
    _method("readelf", "`readelf -n`", ["readelf", "-n"], lambda text: text.count("NT_STAPSDT")),
], [
    within(1, "`sdt-list` on libjvm against `readelf -n`", "sdt-list", "readelf", "ms", "ms"),
])
