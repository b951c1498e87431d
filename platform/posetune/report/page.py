"""The report of a study of Peng et al.'s method."""

from collections.abc import Mapping
from typing import Any

from posetune.report.figures import draw_figures
from posetune.report.headlines import headlines
from posetune.report.outputs import REPORT
from posetune.report.rendering import figure_files, render, study_values

_BEST_TRIALS_SHOWN = 10


def reconstruction_files(results: Mapping[str, Any]) -> dict[str, bytes]:
    complete = [trial for trial in results["trials"] if trial["state"] == "complete"]
    complete.sort(key=lambda trial: (trial["number"] != results["best"]["number"], -trial["score"]))
    values = study_values(results) | {"leaders": complete[:_BEST_TRIALS_SHOWN]}
    values["protocol_figures"] = {m: headlines(own) for m, own in results["protocols"].items()}
    figures = draw_figures(results)
    return {REPORT: render("reconstruction", values, figures)} | figure_files(figures)
