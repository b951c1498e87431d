"""Derives a command's arguments and options from the function of the same name in `posetune`."""

import json
import re
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from inspect import Parameter, Signature, getdoc, signature
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer
from typer.core import TyperCommand
from typer.models import OptionInfo

import posetune
from posetune.api.flags import flag

Call = Callable[..., Any]
Json = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


class Commands(typer.Typer):
    def derived(self, name: str | None = None, /, **declared: Any) -> Callable[[Call], None]:
        """Register a function that is handed `call`, its namesake with the user's options bound.

        Its other parameters read those options, or add its own. A positional parameter of the
        namesake is an argument, unless it is `declared` a `typer.Option`. `None` leaves one out.
        """

        def register(show: Call) -> None:
            class Deferred(TyperCommand):  # Listing the commands must not load their settings.
                def make_context(self, *arguments: Any, **keywords: Any) -> Any:
                    return _command(show, declared).make_context(*arguments, **keywords)

            self.command(name or show.__name__, cls=Deferred, help=show.__doc__)(lambda: None)

        return register


def _command(show: Call, declared: dict[str, Any]) -> Any:
    function = getattr(posetune, show.__name__)
    helps = dict(re.findall(r"^(\w+): (.+)", getdoc(function) or "", re.MULTILINE))
    taken = [p for p in signature(function).parameters.values() if declared.get(p.name, True)]
    _, *wanted = signature(show).parameters.values()

    def run(**given: Any) -> None:
        arguments: list[Any] = []
        keywords = {}
        for each in taken:
            if each.kind is each.VAR_POSITIONAL:
                arguments += given[each.name] or ()
            elif each.kind is each.POSITIONAL_OR_KEYWORD:
                arguments.append(given[each.name])
            elif given[each.name] not in (None, []):
                keywords[each.name] = given[each.name]
        show(partial(function, *arguments, **keywords), *(given[each.name] for each in wanted))

    found = {p.name: _for_typer(p, declared.get(p.name), helps.get(p.name)) for p in taken}
    own = [each.replace(kind=each.KEYWORD_ONLY) for each in wanted if each.name not in found]
    run.__signature__ = Signature([*found.values(), *own])  # type: ignore[attr-defined]
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(help=show.__doc__)(run)
    return typer.main.get_command(app)


def _for_typer(each: Parameter, declared: Any, words: str | None) -> Parameter:
    info = copy(declared) or (typer.Option if each.kind is each.KEYWORD_ONLY else typer.Argument)()
    kind, default = _parsed_as(each.annotation), each.default
    info.help = info.help or words
    if each.kind is each.VAR_POSITIONAL:
        kind, default = list[str], None if str(info.metavar).startswith("[") else each.empty
    if isinstance(info, OptionInfo):
        info.param_decls = (flag(each.name),)
    if isinstance(default, tuple):
        info.help = f"{info.help} Repeatable."
        info.show_default, default = ", ".join(map(str, default)) or False, None
    elif isinstance(default, str) and kind in (int, float):
        info.show_default, default = default, None
    annotation = Annotated[kind, info]  # type: ignore[valid-type]
    return Parameter(each.name, each.KEYWORD_ONLY, default=default, annotation=annotation)


def _parsed_as(annotation: Any) -> Any:
    """Of several types, a list if there is one, and else the first."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        return _parsed_as(next((p for p in parts if get_origin(p) is Sequence), parts[0]))
    if origin in (tuple, Sequence):
        return list[_parsed_as(parts[0])]  # type: ignore[misc]
    return annotation if origin is Literal or annotation in (bool, int, float) else str
