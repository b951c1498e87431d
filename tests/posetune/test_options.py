"""An option is declared once: as a function's parameter, or as a field of its settings."""

import pydoc
import re
from pathlib import Path

import pytest
import typer

import posetune
from poseface.settings import Settings
from posetune import cli
from posetune.api.options import settings_as_keywords
from posetune.cli.deriving import Commands


class Brush(Settings):
    width_px: int = 3
    """How wide a stroke
    is."""
    angles_deg: tuple[float, ...] = (45.0,)
    """Where strokes point."""
    ink: str = "black"
    """The ink's file."""
    wet: bool = False
    """Let strokes run."""


@settings_as_keywords(positional="ink")
def paint(canvas: str, *, brush: Brush):
    """Paint.

    canvas: What to paint on.
    """
    return canvas, brush


def test_a_field_is_a_keyword_and_none_keeps_its_default():
    assert paint("a", Path("red"), width_px=None, wet=True) == ("a", Brush(ink="red", wet=True))
    with pytest.raises(posetune.InputError, match="Did you mean width_px"):
        paint("a", widht_px=1)


def test_a_field_is_an_option_with_its_default_and_its_docstring(call, monkeypatch):
    painted, commands = [], Commands()
    monkeypatch.setattr(posetune, "paint", globals()["paint"], raising=False)
    monkeypatch.setattr(cli, "app", app := typer.Typer(rich_markup_mode=None))

    @commands.derived(ink=typer.Option())
    def paint(call):
        painted.append(call())

    app.add_typer(commands)
    call("paint", "a")
    call("paint", "b", "--width-px", 0, "--angles-deg", 1, "--angles-deg", 2, "--wet")
    assert painted == [("a", Brush()), ("b", Brush(width_px=0, angles_deg=(1, 2), wet=True))]
    shown = " ".join(call("paint", "--help").out.split())
    assert "What to paint on." in shown
    assert "How wide a stroke is. [default: 3]" in shown


def test_every_command_describes_its_arguments_and_options(call):
    names = re.findall(r"^  ([a-z-]+)  ", call("--help").out.partition("Commands:")[2], re.M)
    assert {"init", "train-regressor", "poses"} < set(names)
    for name in set(names) - {"ui"}:
        assert not re.search(r"^  [\w.-]+( <[^>]+>)? +\[", call(name, "--help").out, re.M), name


def test_help_in_python_lists_the_settings():
    shown = pydoc.render_doc(posetune.evaluate, renderer=pydoc.plaintext)
    assert "draws: int = 10" in shown
    assert "draws: The number of random galleries that MultiPIE's protocol P1 draws." in shown
    assert set(posetune.__all__) <= set(dir(posetune))


def test_the_shell_completes_an_option_from_the_settings(call, monkeypatch):
    monkeypatch.setenv("_POSETUNE_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "posetune evaluate --false")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert call().out.split() == ["--false-accept-rate"]
