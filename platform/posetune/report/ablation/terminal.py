"""What the commands print about variants."""

from collections.abc import Mapping
from typing import Any

from posetune.report.ablation.table import bins_of, text_rows
from posetune.report.terminal import print_table

_MOST_BINS_THAT_FIT = 2


def print_variants(found: Mapping[str, Any]) -> None:
    variants = found["variants"]
    headings, *rows = text_rows(
        variants, found["baseline"], len(bins_of(variants)) <= _MOST_BINS_THAT_FIT
    )
    print(f"\nTest rank-1{' of synthetic heads' * found['synthetic']}, with 95% intervals:")
    print_table(headings, rows, width=140)
    if found["baseline"]:
        print("A verdict is corrected for the number of comparisons; the intervals are not.\n")
    print(found["conclusion"])
