"""The paper's table of variants by yaw, as CSV, Markdown and LaTeX."""

import csv
import io
from typing import Any

from posetune.report.schema import Results, Variant
from posetune.report.sections.variants import variant_table
from posetune.report.text import as_latex, as_markdown, as_spreadsheet_cell

_DIFFERENCE = ("gain", "low", "high", "family_low", "family_high", "p", "family_p", "verdict")


def table_files(results: Results) -> dict[str, bytes]:
    table = variant_table(results)
    rows = [list(map(str, row)) for row in (table.head, *table.rows)]
    texts = {"table.csv": _csv(results), "table.md": _markdown(rows), "table.tex": _latex(rows)}
    return {name: text.encode() for name, text in texts.items()}


def _csv(results: Results) -> str:
    """A number a cell, for further work."""
    rows = [_numbers(name, variant) for name, variant in results.variants.items()]
    writer = csv.DictWriter(text := io.StringIO(), list({k: None for row in rows for k in row}))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _numbers(name: str, variant: Variant) -> dict[str, Any]:
    row: dict[str, Any] = {"variant": as_spreadsheet_cell(name), "failed_seeds": variant.failed}
    if test := variant.test:
        row |= {"seeds": len(test.mean.by_seed), "probes": test.mean.probes}
        row["gallery_people"] = test.mean.gallery_people
        for end, cell in (test.by_abs_yaw | {"mean": test.mean}).items():
            row |= {f"{k}_{end}": round(getattr(cell, k), 6) for k in ("rank1", "low", "high")}
    if difference := variant.against_baseline:
        row |= {f"difference_{key}": getattr(difference, key) for key in _DIFFERENCE}
    return row


def _markdown(rows: list[list[str]]) -> str:
    head, *body = (f"| {' | '.join(map(as_markdown, row))} |\n" for row in rows)
    return "".join([head, "|---" * len(rows[0]) + "|\n", *body])


def _latex(rows: list[list[str]]) -> str:
    """It needs the booktabs package."""
    head, *body = (" & ".join(map(as_latex, row)) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{l{'c' * (len(rows[0]) - 1)}}}"
    lines = [opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"
