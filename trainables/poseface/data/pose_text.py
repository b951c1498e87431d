"""Pose sets as people write them: `yaw -45, 0, 45 pitch -30..0; yaw 90`.

A part names yaws, pitches or both, and `;` joins parts. Bare angles are yaws. A range includes its
ends, unless `<` leaves one out, as in `15<..45`. `all` and `none` are sets too.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

Degrees = NDArray[np.float64]
"""NaN is unknown."""

_NUMBER = r"[+-]?\d+(?:\.\d+)?"
_SPAN = re.compile(rf"({_NUMBER})(?:(<?)\.\.(<?)({_NUMBER}))?")
_FORM = "must be a pose set, such as 'yaw -45, 0, 45 pitch -30..0'"


class Pose(NamedTuple):
    yaw_deg: float
    pitch_deg: float | None
    """`None` stands for every pitch."""


class Span(NamedTuple):
    text: str
    low: float
    high: float

    def holds(self, degrees: Degrees) -> NDArray[np.bool_]:
        return (self.low <= degrees) & (degrees <= self.high)


Part = dict[str, list[Span]]
"""By angle, `yaw` or `pitch`. One that is not named may be anything, even unknown."""


@cache
def parse(text: str) -> tuple[Part, ...]:
    text = text.lower().replace("−", "-").replace("°", "").strip()
    if text in ("all", "none"):
        return ({},) if text == "all" else ()
    text = re.sub(r"\s*(<?)\s*(?:\.\.|\bto\b)\s*(<?)\s*", r"\1..\2", text)
    return tuple(map(_part, text.split(";")))


def contains(text: str, yaw_deg: Degrees, pitch_deg: Degrees) -> NDArray[np.bool_]:
    angles = {"yaw": yaw_deg, "pitch": pitch_deg}
    found = np.zeros(len(yaw_deg), bool)
    for part in parse(text):
        within = np.ones_like(found)
        for angle, spans in part.items():
            within &= np.any([span.holds(angles[angle]) for span in spans], axis=0)
        found |= within
    return found


def describe(poses: Iterable[Pose]) -> str:
    """The text that means exactly these poses."""
    yaws = defaultdict(list)
    for pose in sorted(poses, key=lambda pose: (pose.pitch_deg or 0, pose.yaw_deg)):
        yaws[pose.pitch_deg].append(pose.yaw_deg)
    parts = (
        f"yaw {listed(own)}" + ("" if pitch is None else f" pitch {pitch:g}")
        for pitch, own in yaws.items()
    )
    return "; ".join(parts) or "none"


def listed(degrees: Iterable[float]) -> str:
    return ", ".join(f"{angle:g}" for angle in degrees)


def bins_between(edges_deg: Iterable[float]) -> list[str]:
    """Yaw ranges that share no angle: one on an edge belongs to the bin nearer to frontal."""
    edges = sorted(set(edges_deg))
    last = len(edges) - 2
    return [
        f"yaw {low:g}{'<' * (low >= 0 and n > 0)}..{'<' * (high < 0 and n < last)}{high:g}"
        for n, (low, high) in enumerate(pairwise(edges))
    ]


def _part(text: str) -> Part:
    words = re.findall(r"yaw|pitch|[^\s,:=]+", text)
    part: Part = {}
    angle = "yaw"
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in ("yaw", "pitch") and word not in part and _SPAN.fullmatch(following):
            angle = word
        else:
            part.setdefault(angle, []).append(_span(word))
    if not part:
        raise ValueError(_FORM)
    return part


def _span(word: str) -> Span:
    if not (match := _SPAN.fullmatch(word)):
        raise ValueError(_FORM)
    low, high = float(match[1]), float(match[4] or match[1])
    if low > high:
        raise ValueError("must have ranges that run from low to high")
    return Span(
        word,
        np.nextafter(low, np.inf) if match[2] else low,
        np.nextafter(high, -np.inf) if match[3] else high,
    )


def as_text(written: Any) -> str:
    """A study file may also give a list of yaws, `{yaw: ..., pitch: ...}`, or a list of those."""
    match written:
        case dict():
            return " ".join(f"{angle} {as_text(spans)}" for angle, spans in written.items())
        case [dict(), *_]:
            return "; ".join(map(as_text, written))
        case list() | tuple():
            return ", ".join(map(str, written)) or "none"
    return str(written).strip()


def checked(written: Any) -> str:
    parse(text := as_text(written))
    return text


Written = str | float | list[Any] | dict[str, Any]
PoseText = Annotated[str, BeforeValidator(checked, json_schema_input_type=Written)]
