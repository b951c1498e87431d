"""The same γ trials from start to finish: a whole posetune study, and Ray's documented recipe."""

from functools import partial

from benchmarks.harness import TINY, side_by_side
from benchmarks.search import on_tune, ours, work

TRIALS = 3 if TINY else 32
"""A study's default budget."""


def measure():
    posetune, recipe = side_by_side(
        {"posetune": partial(ours, TRIALS), "recipe": partial(on_tune, "recipe", *work(TRIALS))}
    ).values()
    return {
        "search_vs_recipe": recipe["seconds"] / posetune["whole_seconds"],
        "search_vs_recipe_trials_alone": recipe["seconds"] / posetune["seconds"],
    }
