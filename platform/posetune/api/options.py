"""Makes each field of a group of settings a keyword of the function that takes the group."""

import os
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, getdoc, signature
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from poseface.errors import InputError, suggest
from poseface.settings import Settings, broken_rule
from posetune.api.flags import flag

_KEYWORD_ONLY = Parameter.KEYWORD_ONLY


def settings_as_keywords[R](
    positional: str | None = None, **renamed: str
) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Put its fields in place of each `Settings` parameter, in the signature and the docstring.

    `None` keeps a field's default. `renamed` has the keywords that are unlike their fields' names.
    The `positional` field may also follow the function's own positional arguments.
    """

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        own, groups = [], {}
        for each in signature(function).parameters.values():
            if Settings in getattr(each.annotation, "__mro__", ()):
                groups[each.name] = each.annotation
            else:
                own.append(each)
        doc = getdoc(function) or ""
        for group in groups.values():
            for name, field in group.model_fields.items():
                keyword = renamed.get(name, name)
                annotation, words = _described(field)
                kind = Parameter.POSITIONAL_OR_KEYWORD if name == positional else _KEYWORD_ONLY
                own.append(Parameter(keyword, kind, default=field.default, annotation=annotation))
                doc += f"\n{keyword}: {words}"
        public = signature(function).replace(parameters=sorted(own, key=lambda each: each.kind))

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> R:
            for name in keywords.keys() - public.parameters:
                raise InputError(f"Unknown option {name}. {suggest(name, public.parameters)}")
            given = public.bind(*arguments, **keywords).arguments
            rest = next((given.pop(p.name, ()) for p in own if p.kind is p.VAR_POSITIONAL), ())
            made = {name: _take(group, given, renamed) for name, group in groups.items()}
            return function(*rest, **given, **made)

        call.__doc__, call.__signature__ = doc, public  # type: ignore[attr-defined]
        return call

    return decorate


def _described(field: FieldInfo) -> tuple[Any, str]:
    """A choice passes as text, so that the settings word the error."""
    words = " ".join((field.description or "").split())
    if get_origin(field.annotation) is Literal:
        return str, f"{words} One of {', '.join(get_args(field.annotation))}."
    return field.annotation, words


def _take(group: type[Settings], given: dict[str, Any], renamed: dict[str, str]) -> Settings:
    values = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name in group.model_fields
        if (value := given.pop(renamed.get(name, name), None)) is not None
    }
    try:
        return group(**values)
    except ValidationError as error:
        problem = error.errors()[0]
    rule = broken_rule(problem)
    if not problem["loc"]:
        raise InputError(f"The command {rule}.")
    name = str(problem["loc"][0])
    raise InputError(f"{flag(renamed.get(name, name))} {rule}, not {problem['input']!r}.")
