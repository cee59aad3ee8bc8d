"""Whether a reader on the public API keeps up with one thread, with the default buffer."""

import ours
from core import Figures, Goal, Row, Verdict
from goals import number
from loops import attached


def _judge(figures: Figures) -> Verdict:
    """Over all runs: a median would hide a loss."""
    lost, fired = (sum(figures.values("jump", key)) for key in ("lost", "rounds"))
    rate = number(1e3 / figures.median("jump", "ns"))
    return Verdict(f"{lost:,} of {fired:,} lost, at {rate} million a second", None, lost == 0)


ROW = Row("reader", "The reader against one thread flat out",
          {"lost": "Lost", "ns": "Target, ns a hit", "reader_ns": "Reader's CPU, ns a hit"}, [
    attached("jump", "`jump`, not lossless", ours.api("jump"), 50_000_000, may_lose=True),
], [
    Goal("the API's reader against one thread flat out", "loses nothing", _judge),
])
