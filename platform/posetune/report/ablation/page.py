"""An ablation's report, and its table in three forms."""

from collections.abc import Mapping
from typing import Any

from posetune.report.ablation.figures import draw_figures
from posetune.report.ablation.table import table_files, text_rows
from posetune.report.outputs import REPORT, Files
from posetune.report.page import figure_files, render, study_values


def ablation_files(results: Mapping[str, Any], pictures: Mapping[str, Any]) -> Files:
    """Only the private copy of the report has the photos of failures."""
    variants, baseline = results["variants"], results["baseline"]
    values = study_values(results) | {
        "rows": text_rows(variants, baseline),
        "figure_names": list({name: None for v in variants.values() for name in v["figures"]}),
    }
    figures = draw_figures(results, pictures)
    shared, private = (
        {REPORT: render("ablation", values | {"failures": failures}, figures)}
        for failures in (None, pictures["failures"])
    )
    return Files(shared | figure_files(figures) | table_files(variants, baseline), private)
