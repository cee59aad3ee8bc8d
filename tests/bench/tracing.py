"""What all tracers that attach have in common, so that any of them can be put on any target."""

import contextlib
import dataclasses
import tempfile
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Optional, Sequence

import harness
from core import Need, check_count


@dataclasses.dataclass(frozen=True)
class Text:
    argument: int
    prefix: str  # how it begins in every hit


@dataclasses.dataclass(frozen=True)
class Subject:
    """What to trace: markers with two integers or a text, or a function's entry and return."""

    pid: int
    file: Path  # a private one, since some tools probe it in every process
    provider: str = ""
    markers: Sequence[str] = ()
    text: Optional[Text] = None
    function: str = ""
    forks: bool = False
    probe: str = ""  # our own text, in place of one made of the above

    @property
    def check(self) -> str:
        """How the readers in C are told what a hit must hold."""
        if self.function:
            return "calls"
        return f"text={self.text.prefix}" if self.text else "integers"


@dataclasses.dataclass
class Tally:
    """A tracer's own account. The counts are there once its block has ended."""

    pid: int = 0
    output: Optional[Path] = None
    delivered: int = 0
    lost: int = 0
    cpu_ns: Optional[int] = None

    def check(self, fired: int, may_lose: bool = False) -> None:
        check_count("hits delivered or reported lost", self.delivered + self.lost, fired)
        if not may_lose:
            check_count("hits lost", self.lost, 0)


@dataclasses.dataclass(frozen=True)
class Tracer:
    attach: Callable[[Subject], ContextManager[Tally]]  # all is armed within the block
    needs: Sequence[Need] = ()
    ours: bool = False


@contextlib.contextmanager
def output_folder() -> Iterator[Path]:
    """For one run's trace, which can be large. It goes before the kernel has to write it back."""
    parent = harness.scratch()
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        yield harness.give(Path(folder))


def count_lines(path: Path, containing: str) -> int:
    wanted = containing.encode()
    with path.open("rb") as file:
        return sum(wanted in line for line in file)
