import csv
import io

import numpy as np
import pytest

from poseface.evaluation.statistics import Probes
from posetune.report.ablation.comparison import against, conclusion
from posetune.report.probes import Hits
from posetune.report.schema import Results
from posetune.report.table_files import table_files

HOSTILE = "=cmd|<b>_a & 5% \\input{x} [l](u)"


@pytest.fixture
def variants():
    random = np.random.default_rng(0)
    base = {seed: random.random(400) < 0.9 for seed in range(3)}
    worse = {seed: base[seed] & (np.arange(400) % 2 == 0) for seed in (0, 2)}
    probes = Probes(np.arange(400) // 20, np.tile([45, 45, 90, 90], 100), 20)
    rows = against(Hits(probes, {"base": base, HOSTILE: worse, "same": base}), "base", 0.02, 2)
    rows[HOSTILE]["failed"] = 1
    return rows | {"dead": {"test": None, "against_baseline": None, "failed": 3}}


def test_differences_pair_the_seeds_that_both_have_and_failures_are_said(variants):
    assert len(variants[HOSTILE]["against_baseline"]["by_seed"]) == 2
    assert max(variants[HOSTILE]["against_baseline"]["by_seed"]) < -0.4
    said = conclusion(variants, "base", 20, synthetic=False)
    assert "Equivalent to base: same (+0.000)." in said
    assert f"Seeds failed in: {HOSTILE} (1); dead (3)." in said


def test_a_name_stays_text_in_every_form_of_the_table(variants):
    results = Results(variants=variants, baseline="base", synthetic=False)
    files = {name: text.decode() for name, text in table_files(results).items()}
    rows = list(csv.DictReader(io.StringIO(files["table.csv"])))
    assert [row["variant"] for row in rows] == ["base", f"'{HOSTILE}", "same", "dead"]
    assert float(rows[0]["rank1_mean"]) == pytest.approx(variants["base"]["test"]["mean"]["rank1"])
    assert rows[3]["rank1_mean"] == ""
    assert r"| =cmd\|&#60;b&#62;\_a &#38; 5% \\input{x} [l]&#40;u) | " in files["table.md"]
    assert "| 2 of 3 |" in files["table.md"]
    assert r"\_a \& 5\% \textbackslash{}input\{x\}" in files["table.tex"]
    assert {line.count(" & ") for line in files["table.tex"].splitlines()} == {0, 6}
