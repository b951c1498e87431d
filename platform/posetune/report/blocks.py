"""What a section is made of. Blocks hold plain text, which each output escapes in its own way."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from posetune.report.schema import Accuracy, Difference


@dataclass(frozen=True)
class Estimate:
    value: str
    spread: str = ""
    hint: str = ""

    def __str__(self) -> str:
        return f"{self.value} [{self.spread}]" if self.spread else self.value


Cell = str | int | Estimate


@dataclass(frozen=True)
class Block:
    brief: bool = field(default=False, kw_only=True)
    """Whether the terminal shows it too."""


Blocks = Iterator[Block]


@dataclass(frozen=True)
class Text(Block):
    text: str
    style: Literal["h2", "h3", "plain", "note"] = "plain"


@dataclass(frozen=True)
class Table(Block):
    head: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    bold: Cell | None = None
    """The first cell of the row that stands out."""
    style: Literal["plain", "grid", "long"] = "plain"
    spare: range = range(0)
    """The columns that a terminal has no room for."""


@dataclass(frozen=True)
class Settings(Block):
    values: Mapping[str, str]


@dataclass(frozen=True)
class Figure(Block):
    name: str
    alt: str


@dataclass(frozen=True)
class Photos(Block):
    rows: Mapping[str, Sequence[tuple[str, str]]]
    """By title: each photo as a PNG in base 64, with its caption."""


@dataclass(frozen=True)
class Details(Block):
    summary: str
    block: Block


def text(*sentences: object, brief: bool = False) -> Text:
    """Those that are strings, so that a sentence may be `condition and "words"`."""
    return Text(" ".join(each for each in sentences if each and isinstance(each, str)), brief=brief)


def note(*sentences: object, brief: bool = False) -> Text:
    return Text(text(*sentences).text, "note", brief=brief)


def decimal(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def interval(own: Accuracy | None, digits: int = 3) -> Estimate:
    if own is None:
        return Estimate("")
    hint = f"{own.probes} probes, among {own.gallery_people} people"
    return Estimate(f"{own.rank1:.3f}", f"{own.low:.{digits}f}, {own.high:.{digits}f}", hint)


def gain(own: Difference | None) -> Estimate:
    return Estimate(f"{own.gain:+.3f}", f"{own.low:+.3f}, {own.high:+.3f}") if own else Estimate("")
