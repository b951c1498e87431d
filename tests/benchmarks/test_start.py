"""Benchmarks are not tests. This only checks that each starts, at a size that measures nothing."""

import json
import sys
from importlib import import_module

import pytest

from benchmarks.bench import MODULES
from support.needs import ROOT
from support.processes import finish


@pytest.mark.parametrize("name", MODULES)
def test_each_benchmark_loads(name):
    assert callable(import_module(f"benchmarks.{name}").measure)


def test_make_bench_ends_with_its_ratios():
    command = [sys.executable, "-m", "benchmarks.bench", "agreement", "search"]
    printed = finish(command, cwd=ROOT / "tests", env={"TINY": "1"}).stdout
    assert json.loads(printed.splitlines()[-1])["search_vs_expert"] > 0
