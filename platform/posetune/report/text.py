"""Keeps a user's text as text, in each language that results are written in."""

import re
from collections.abc import Mapping

from posetune.study.space import show

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "°": r"$^\circ$"}
_LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"}
_MARKDOWN_MARKUP = re.compile(r"[<>&$@]|(?<=\])\(|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def written(value: object, digits: int = 6) -> str:
    """A value as a study file would have it, a mapping too."""
    if not isinstance(value, Mapping):
        return show(value, digits)
    return "{" + ", ".join(f"{key}: {written(own, digits)}" for key, own in value.items()) + "}"


def assignments(values: Mapping[str, object], digits: int = 6) -> str:
    return ", ".join(f"{key}={written(value, digits)}" for key, value in values.items())


def on_one_line(text: str) -> str:
    """Without control characters either, which no SVG file may hold."""
    return " ".join("".join(sign if sign.isprintable() else " " for sign in text).split())


def as_markdown(text: str) -> str:
    """Signs that not every renderer lets a backslash escape, or that make links, become numbers."""
    numbered = _MARKDOWN_MARKUP.sub(lambda sign: f"&#{ord(sign[0])};", on_one_line(text))
    return re.sub(r"[\\`*_|~]", r"\\\g<0>", numbered)


def as_latex(text: str) -> str:
    """For a table's cell, where a leading bracket or star would belong to the line break before."""
    return re.sub(r"^(?=[\[*])", "{}", on_one_line(text).translate(str.maketrans(_LATEX)))


def as_spreadsheet_cell(text: str) -> str:
    """A spreadsheet would run what starts like a formula."""
    return re.sub(r"^(?=\s*[=+\-@])", "'", text)
