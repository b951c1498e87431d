"""Refuses to search or ablate a setting that cannot affect the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations
from typing import Any

from poseface.errors import InputError, PluginError
from posetune.study.ablation.schema import Ablation
from posetune.study.arm import Arm
from posetune.study.pipeline import why_idle

Variants = dict[str, Arm[Any]]


@contextmanager
def in_variant(name: str) -> Iterator[None]:
    """Errors name the variant, if it has a name."""
    try:
        yield
    except (InputError, PluginError) as error:
        raise InputError(f"In the variant {name}: {error}" if name else str(error)) from None


def refuse_idle_search(arm: Arm[Any]) -> None:
    for key in arm.study.space:
        if why := _why(key, arm):
            raise InputError(f"{key} is searched, but it cannot affect the result: {why}.")


def varying_what_matters(study: Ablation, variants: Variants) -> Variants:
    """A variant does not search what it inherits but has no use for, if another variant has."""
    for key, inherited in study.space.items():
        heirs = {n: arm for n, arm in variants.items() if arm.study.space.get(key) == inherited}
        if len(idle := [name for name in heirs if _why(key, heirs[name])]) < len(variants):
            variants = variants | {name: _not_searching(key, heirs[name]) for name in idle}
    for name, arm in variants.items():
        with in_variant(name):
            refuse_idle_search(arm)
    for first, second in combinations(variants.values(), 2):
        _refuse_twins(first, second)
    changed = {
        name: study.changes(name).keys() - study.variants[name].at_default() for name in variants
    }
    for name, keys in changed.items():
        for key in sorted(keys):
            if all(why_idle(key, variants[n].idle) for n in variants if key in changed[n]):
                raise InputError(
                    f"The variant {name} changes {key}, which cannot affect its result: "
                    f"{why_idle(key, variants[name].idle)}."
                )
    return variants


def _why(key: str, arm: Arm[Any]) -> str | None:
    return why_idle(key, arm.idle | arm.unlabelled())


def _not_searching(key: str, arm: Arm[Any]) -> Arm[Any]:
    space = {name: each for name, each in arm.study.space.items() if name != key}
    return replace(arm, study=replace(arm.study, space=space))


def _refuse_twins(first: Arm[Any], second: Arm[Any]) -> None:
    """Two variants that would train alike would be called equivalent, which would mean nothing."""
    one, other = first.study.flat(), second.study.flat()
    differing = sorted(key for key in one | other if one.get(key) != other.get(key))
    names = f"The variants {first.variant} and {second.variant}"
    if not differing:
        raise InputError(f"{names} have the same settings.")
    if all(_why(key, first) and _why(key, second) for key in differing):
        raise InputError(
            f"{names} differ only in {' and '.join(differing)}, but {_why(differing[0], first)}."
        )
