"""What every figure shares. Colours are Okabe and Ito's, and each series has its own marker."""

import io
from collections.abc import Callable, Mapping
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
}


def drawn(figures: Callable[[], Mapping[str, Figure]]) -> dict[str, bytes]:
    """Each as SVG."""
    with matplotlib.rc_context(_STYLE):
        return {name: _svg(figure) for name, figure in figures().items()}


def new_figure(height_in: float) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH_IN, height_in), layout="constrained")
    return figure, figure.add_subplot()


def literal(text: str) -> str:
    """matplotlib would read a user's dollar signs as mathematics."""
    return text.replace("$", r"\$")


def _svg(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return buffer.getvalue()
