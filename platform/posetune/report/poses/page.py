"""The report of a pose study, and that of `posetune poses`."""

from collections.abc import Mapping
from typing import Any

from posetune.report.page import render, study_values
from posetune.report.poses.conclusion import SET_TITLES
from posetune.report.poses.figures import gallery_figures, training_figure


def pose_files(results: Mapping[str, Any]) -> dict[str, bytes]:
    figures = gallery_figures(results["gallery"], results["gallery_with_mirrors"])
    figures |= training_figure(results) if results["training"] else {}
    page = render("poses", study_values(results) | {"set_titles": SET_TITLES}, figures)
    return {"report.html": page.encode()}


def render_gallery_page(found: Mapping[str, Any]) -> str:
    values = {"name": "Gallery poses", "gallery": found, "set_titles": SET_TITLES}
    values |= {key: found[key] for key in ("conclusion", "synthetic")}
    return render("poses", values, gallery_figures(found, None))
