import subprocess
import sys

import pytest

from posetune.report.schema import Results
from support.reports import KINDS, released


@pytest.mark.parametrize("kind", KINDS)
def test_results_are_written_back_as_they_were_read(kind):
    stored = released(kind)
    assert Results.model_validate(stored).as_json() == stored
    stored |= {"recognisers": [{"file": "a.onnx"}], "recommendation": None, "later": {"a": None}}
    stored["trials"][0]["later"] = [1]
    del stored["stages"]
    assert Results.model_validate(stored).as_json() == stored


def test_only_a_report_imports_what_draws_it():
    code = (
        "import sys, posetune.report.schema, posetune.report.files, posetune.report.terminal\n"
        "assert not {'matplotlib', 'jinja2', 'optuna'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
