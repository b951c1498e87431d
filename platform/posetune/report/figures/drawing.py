"""What every figure shares. Colours are Okabe and Ito's, and each series has its own marker."""

import io
import warnings
from collections.abc import Callable
from math import ceil
from textwrap import fill
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from posetune.report.text import on_one_line

GREY, ORANGE, BLUE, GREEN = "#767676", "#E69F00", "#0072B2", "#009E73"
WIDE_IN, NARROW_IN = 7.5, 3.9
"""For a page and for a phone, so that text has about its own size on both."""
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "svg.hashsalt": "posetune",
    # Text stays text, so that it can be searched and edited, and the viewer's fonts cover any name.
    "svg.fonttype": "none",
    "text.parse_math": False,
}


def drawn(figure: Callable[[], Figure], width_in: float = WIDE_IN) -> bytes:
    """As SVG, whatever the user's own matplotlib settings."""
    style = _STYLE | {"figure.figsize": (width_in, 1)}
    with matplotlib.style.context(style, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure().savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return buffer.getvalue()


def is_narrow() -> bool:
    return bool(matplotlib.rcParams["figure.figsize"][0] < WIDE_IN)


def blank(height_in: float) -> Figure:
    return Figure((matplotlib.rcParams["figure.figsize"][0], height_in), layout="constrained")


def new_figure(height_in: float) -> tuple[Figure, Axes]:
    return (figure := blank(height_in)), figure.add_subplot()


def legend(figure: Figure, *entries: Any) -> None:
    """Above the plot, which keeps its height."""
    count = len(entries[0] if entries else figure.axes[0].get_legend_handles_labels()[0])
    columns = 1 if is_narrow() else 3 if count != 4 else 2
    figure.set_figheight(figure.get_figheight() + 0.24 * (ceil(count / columns) - 1))
    figure.legend(*entries, loc="outside upper left", ncols=columns)


def label(name: str) -> str:
    """A user's name, short enough to leave room for the plot."""
    return fill(on_one_line(name), 20 if is_narrow() else 28, max_lines=3, placeholder="…")


def rank1_label(people: str, synthetic: bool) -> str:
    return f"{people} rank-1{' (synthetic)' * synthetic}"
