"""The cost of a hit as bars on a logarithmic scale, in SVG.

It brings its own background: a page's theme need not be the one that an image is told of.
"""

import math
from typing import Iterator
from xml.sax.saxutils import escape

from core import Figures, Outcome
from goals import number
from rows import hit

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 760, 270, 60, 64, 40
PITCH, BAR = 26, 16

TITLE = "What one marker hit costs its thread"

STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.strong { font-weight: 600 } .faint { fill: #59636e }
.page { fill: #ffffff } .grid { stroke: #d1d9e0 } .ours { fill: #0969da } .peer { fill: #8c959f }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .faint { fill: #9198a1 }
  .page { fill: #0d1117 } .grid { stroke: #3d444d } .ours { fill: #4493f8 } .peer { fill: #6e7681 }
}
"""


def _duration(nanoseconds: float) -> str:
    step = min(2, max(0, math.floor(math.log10(nanoseconds) / 3)))
    return f"{number(nanoseconds / 1000**step)} {('ns', 'µs', 'ms')[step]}"


def _text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    return (f'<text x="{x:.1f}" y="{y:.1f}" class="{style}" text-anchor="{anchor}">'
            f"{escape(words)}</text>")


def _shapes(bars: list[tuple[float, str, bool]]) -> Iterator[str]:
    low = math.ceil(math.log10(bars[0][0])) - 1
    high = math.ceil(math.log10(bars[-1][0]))
    base = TOP + PITCH * len(bars)

    def x(nanoseconds: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (math.log10(nanoseconds) - low) / (high - low)

    yield _text(16, 26, TITLE, "strong")
    yield _text(16, 45, "Two integers; logarithmic scale; libsdtrace in blue", "faint")
    for tick in (10**power for power in range(low, high + 1)):
        yield f'<path class="grid" d="M{x(tick):.1f} {TOP}V{base}"/>'
        yield _text(x(tick), base + 20, _duration(tick), "faint", "middle")
    for index, (cost, label, is_ours) in enumerate(bars):
        middle = TOP + PITCH * (index + 0.5)
        weight = "strong" if is_ours else ""
        yield _text(LEFT - 10, middle + 4.5, label, weight, "end")
        yield (f'<rect class="{"ours" if is_ours else "peer"}" x="{LEFT}" y="{middle - BAR / 2}" '
               f'width="{x(cost) - LEFT:.1f}" height="{BAR}" rx="2"/>')
        yield _text(x(cost) + 6, middle + 4.5, _duration(cost), weight)


def draw(outcomes: dict[str, Outcome]) -> str:
    """From the outcomes of the row "hit". Raises ValueError if there is nothing to draw."""
    figures = Figures(outcomes)
    bars = sorted((figures.median(method.name, "ns"),
                   "libsdtrace " * method.ours + method.what.replace("`", ""), method.ours)
                  for method in hit.ROW.methods
                  if figures.has(method.name) and method.name != "idle")
    if not bars:
        raise ValueError("the results have no figures for the row hit")
    height = TOP + PITCH * len(bars) + BOTTOM
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img">',
        f"<title>{TITLE}</title>", f"<style>{STYLE}</style>",
        f'<rect class="page" width="{WIDTH}" height="{height}" rx="6"/>',
        *_shapes(bars), "</svg>\n"])
