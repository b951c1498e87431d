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
    command = [sys.executable, "-m", "benchmarks.bench", "agreement", "matching"]
    path = "platform:trainables:tests"
    printed = finish(command, cwd=ROOT, env={"TINY": "1", "PYTHONPATH": path}).stdout
    assert json.loads(printed.splitlines()[-1]).keys() == {"matching", "every_protocol"}
