"""An ablation's report, and its table in three forms."""

from collections.abc import Mapping
from typing import Any

from posetune.report.ablation.figures import draw_figures
from posetune.report.ablation.table import table_files, text_rows
from posetune.report.outputs import REPORT, Files
from posetune.report.rendering import figure_files, render, study_values


def ablation_files(results: Mapping[str, Any], pictures: Mapping[str, Any]) -> Files:
    """What shows single faces, as photos or as points, is only in the private files."""
    variants, baseline = results["variants"], results["baseline"]
    values = study_values(results) | {
        "rows": text_rows(variants, baseline),
        "figure_names": list({name: None for v in variants.values() for name in v["figures"]}),
    }

    def files(figures: Mapping[str, bytes], failures: object) -> dict[str, bytes]:
        page = render("ablation", values | {"failures": failures}, figures)
        return {REPORT: page} | figure_files(figures)

    figures = draw_figures(results, pictures)
    shared = {name: svg for name, svg in figures.items() if name != "tsne"}
    tables = table_files(variants, baseline)
    return Files(files(shared, None) | tables, files(figures, pictures["failures"]))
