"""The paper's table of variants by yaw, as rows of text, and as CSV, Markdown and LaTeX."""

import csv
import io
from collections.abc import Mapping
from typing import Any

from posetune.report.ablation.comparison import Variants
from posetune.report.conclusion import gain, interval
from posetune.report.text import as_latex, as_markdown, as_spreadsheet_cell

_DIFFERENCE = ("gain", "low", "high", "family_low", "family_high", "p", "family_p", "verdict")


def bins_of(variants: Variants) -> list[str]:
    ends = {end for v in variants.values() if v["test"] for end in v["test"]["by_abs_yaw"]}
    return sorted(ends, key=int)


def text_rows(variants: Variants, baseline: str | None, by_yaw: bool = True) -> list[list[str]]:
    """The headings come first. Without a baseline, nothing is paired."""
    bins = bins_of(variants) if by_yaw else []
    rows = [["", "Seeds", *(f"{end}°" for end in bins), "Mean", f"Against {baseline}", "Verdict"]]
    for name, variant in variants.items():
        test, difference = variant["test"], variant["against_baseline"]
        seeds = len(test["mean"]["by_seed"]) if test else 0
        cells = (
            [*map(test["by_abs_yaw"].get, bins), test["mean"]] if test else [None] * (len(bins) + 1)
        )
        rows.append(
            [
                name,
                f"{seeds} of {seeds + variant['failed']}" if variant.get("failed") else str(seeds),
                *(interval(cell) if cell else "" for cell in cells),
                gain(difference) if difference else "",
                difference["verdict"] if difference else "" if test else "failed",
            ]
        )
    return rows if baseline else [row[:-2] for row in rows]


def table_files(variants: Variants, baseline: str) -> dict[str, bytes]:
    rows = text_rows(variants, baseline)
    texts = {"table.csv": _csv(variants), "table.md": _markdown(rows), "table.tex": _latex(rows)}
    return {name: text.encode() for name, text in texts.items()}


def _csv(variants: Variants) -> str:
    """A number a cell, for further work."""
    rows = [_numbers(name, variant) for name, variant in variants.items()]
    writer = csv.DictWriter(text := io.StringIO(), list({k: None for row in rows for k in row}))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _numbers(name: str, variant: Mapping[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {"variant": as_spreadsheet_cell(name)}
    row["failed_seeds"] = variant.get("failed", 0)
    if test := variant["test"]:
        row |= {"seeds": len(test["mean"]["by_seed"]), "probes": test["mean"]["probes"]}
        row["gallery_people"] = test["mean"]["gallery_people"]
        for end, cell in (test["by_abs_yaw"] | {"mean": test["mean"]}).items():
            row |= {f"{key}_{end}": round(cell[key], 6) for key in ("rank1", "low", "high")}
    if difference := variant["against_baseline"]:
        row |= {f"difference_{key}": difference[key] for key in _DIFFERENCE}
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
