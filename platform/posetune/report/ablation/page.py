"""An ablation's report, and its table in three forms."""

from collections.abc import Mapping
from typing import Any

from posetune.report.ablation.figures import draw_figures
from posetune.report.ablation.table import table_files, text_rows
from posetune.report.page import render, study_values


def ablation_files(results: Mapping[str, Any], pictures: Mapping[str, Any]) -> dict[str, bytes]:
    """The report has photos only if `pictures` has its failures."""
    variants, baseline = results["variants"], results["baseline"]
    values = study_values(results) | {
        "rows": text_rows(variants, baseline),
        "figure_names": list({name: None for v in variants.values() for name in v["figures"]}),
        "failures": pictures["failures"],
    }
    page = render("ablation", values, draw_figures(results, pictures))
    return {"report.html": page.encode()} | table_files(variants, baseline)
