"""Prints the brief blocks."""

from collections.abc import Iterable, Mapping
from typing import Any

import rich.table
from rich import box
from rich.console import Console

from posetune.report.blocks import Block, Details, Settings, Table, Text
from posetune.report.schema import Results
from posetune.report.sections.contents import blocks_of
from posetune.report.sections.evaluation import evaluation
from posetune.report.sections.recognisers import comparison, measured


def print_results(results: Results) -> None:
    """Of a study, of `compare` or of `poses`."""
    print(f"\n{results.conclusion}\n")
    _print(block for block in blocks_of(results) if block.brief)
    if results.tables:
        print(f"The report has the {len(results.tables)} tables of experiments.")


def print_protocols(found: Mapping[str, Any], synthetic: bool) -> None:
    _print(evaluation(found, synthetic))


def print_measured(found: Mapping[str, Any]) -> None:
    _print(measured(found))


def print_comparison(found: Mapping[str, Any]) -> None:
    _print(comparison(found))


def _print(blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case Text():
                print(block.text)
            case Settings():
                print("".join(f"  {key}={value}\n" for key, value in block.values.items()), end="")
            case Details():
                print(f"--json has the {block.summary.lower()}.")
            case Table():
                _print_table(block)


def _print_table(table: Table) -> None:
    head, *rows = (
        [str(cell) for column, cell in enumerate(row) if column not in table.spare]
        for row in (table.head, *table.rows)
    )
    shown = rich.table.Table(*head, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        shown.add_row(*row)
    if table.caption:
        print(table.caption)
    width = 140 if table.style == "grid" else 120
    Console(markup=False, emoji=False, highlight=False, width=width).print(shown)
