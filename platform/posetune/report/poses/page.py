"""The report of a pose study, and that of `posetune poses`."""

from collections.abc import Mapping
from typing import Any

from posetune.report.outputs import REPORT
from posetune.report.poses.conclusion import SET_TITLES
from posetune.report.poses.figures import gallery_figures, training_figure
from posetune.report.rendering import figure_files, render, study_values


def pose_files(results: Mapping[str, Any]) -> dict[str, bytes]:
    figures = gallery_figures(results["gallery"], results["gallery_with_mirrors"])
    figures |= training_figure(results) if results["training"] else {}
    page = render("poses", study_values(results) | {"set_titles": SET_TITLES}, figures)
    return {REPORT: page} | figure_files(figures)


def gallery_files(found: Mapping[str, Any], name: str) -> dict[str, bytes]:
    """The page under this name, and its figures in a folder named after it."""
    values = {"name": "Gallery poses", "gallery": found, "set_titles": SET_TITLES}
    values |= {key: found[key] for key in ("conclusion", "synthetic")}
    figures, folder = gallery_figures(found, None), f"{name.rpartition('.')[0]}-figures"
    return {name: render("poses", values, figures)} | figure_files(figures, folder)
