"""What every figure shares. Colours are Okabe and Ito's, and each series has its own marker."""

import io
import warnings
from collections.abc import Callable
from textwrap import fill
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from posetune.report.text import on_one_line

GREY, ORANGE, BLUE, GREEN = "#767676", "#E69F00", "#0072B2", "#009E73"
WIDTH_IN = 8.5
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


def drawn(figure: Callable[[], Figure]) -> bytes:
    """As SVG, whatever the user's own matplotlib settings."""
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure().savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return buffer.getvalue()


def new_figure(height_in: float) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH_IN, height_in), layout="constrained")
    return figure, figure.add_subplot()


def label(name: str) -> str:
    """A user's name, short enough to leave room for the plot."""
    return fill(on_one_line(name), 32, max_lines=2, placeholder="…")


def rank1_label(people: str, synthetic: bool) -> str:
    return f"{people} rank-1{' (synthetic)' * synthetic}"
