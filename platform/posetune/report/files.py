"""The files that are made from results: the report, its figures, and tables."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from poseface.data.writing import to_parquet
from posetune.report.blocks import Block, Figure
from posetune.report.outputs import FORMAT, REPORT
from posetune.report.schema import Results
from posetune.report.sections.contents import blocks_of
from posetune.report.table_files import table_files

Figures = dict[str, tuple[bytes, bytes]]
"""By name: for a page, and for a phone."""

_TRIAL_COLUMNS = {
    "number": pa.int64(),
    "state": pa.string(),
    "score": pa.float64(),
    "best_epoch": pa.int64(),
    "epochs": pa.int64(),
    "seconds": pa.float64(),
    "error": pa.string(),
    "mlflow_run_id": pa.string(),
}
_WHERE_KNOWN = {"network_epochs": pa.int64(), "cost": pa.float64()}


@dataclass(frozen=True)
class Files:
    """By their paths in the study's folder."""

    shared: dict[str, bytes]
    private: dict[str, bytes] = field(default_factory=dict)
    """For the folder alone, in place of any of the same name. MLflow never gets these."""


def report_files(results: Results, pictures: Mapping[str, Any] | None) -> Files:
    """`pictures` is what the inspection stage found. It shows single faces, so it is private."""
    from posetune.report.figures.catalogue import draw

    figures = _figures(results)
    shared = page_files(results, figures=figures) | (
        table_files(results) if results.variants else {}
    )
    if not pictures:
        return Files(shared)
    figures = figures | {"tsne": draw("tsne", results, pictures)}
    page = _page(results, blocks_of(results, pictures), figures)
    return Files(shared, {"figures/tsne.svg": figures["tsne"][0], REPORT: page})


def page_files(
    results: Results, name: str = REPORT, folder: str = "figures", figures: Figures | None = None
) -> dict[str, bytes]:
    """The page, and each of its figures as a file too."""
    figures = _figures(results) if figures is None else figures
    files = {f"{folder}/{each}.svg": wide for each, (wide, _) in figures.items()}
    return {name: _page(results, blocks_of(results), figures)} | files


def _figures(results: Results) -> Figures:
    from posetune.report.figures.catalogue import draw

    return {b.name: draw(b.name, results) for b in blocks_of(results) if isinstance(b, Figure)}


def _page(results: Results, blocks: Sequence[Block], figures: Figures) -> bytes:
    """One HTML file, with no script and nothing to fetch."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    def inlined(name: str, narrow: bool = False) -> str:
        return b64encode(figures[name][narrow]).decode()

    loader = PackageLoader("posetune.report")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = pages.get_template("page.html.jinja")
    return page.render(results=results, blocks=blocks, inlined=inlined).encode()


def trials_file(results: Results) -> dict[str, bytes]:
    table = trials_table([trial.as_json() for trial in results.trials])
    return {"trials.parquet": to_parquet(table).to_pybytes()}


def trials_table(trials: Sequence[dict[str, Any]]) -> pa.Table:
    """A row a trial, and a column for each searched setting."""
    more = {k: kind for k, kind in _WHERE_KNOWN.items() if any(t.get(k) for t in trials)}
    table = pa.Table.from_pylist(trials, pa.schema(_TRIAL_COLUMNS | more))
    for key in {key: None for trial in trials for key in trial["params"]}:
        values = [trial["params"].get(key) for trial in trials]
        values = [json.dumps(each) if isinstance(each, dict | list) else each for each in values]
        mixed = len({isinstance(value, str) for value in values if value is not None}) > 1
        if mixed:  # Such as `auto` and 64.
            values = [None if value is None else str(value) for value in values]
        table = table.append_column(key, pa.array(values))
    return table.replace_schema_metadata({"posetune.trials": str(FORMAT)})
