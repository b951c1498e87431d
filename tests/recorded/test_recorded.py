"""A change to the code's structure or speed must leave fixed-seed studies as they were."""

import json

import pytest

from support.recorded import FOLDER, STUDIES, leaves, run


@pytest.mark.parametrize("name", STUDIES)
def test_a_fixed_seed_study_gives_its_recorded_losses_and_results(name, tmp_path):
    recorded = leaves(json.loads((FOLDER / f"{name}.json").read_text()))
    found = leaves(run(name, tmp_path))
    if found["/processor"] != recorded["/processor"]:
        opening = {path: value for path, value in recorded.items() if path.startswith("/opening")}
        assert {path: found[path] for path in opening} == pytest.approx(opening, rel=0.02)
        return
    differing = {
        path: (value, found.get(path))
        for path, value in recorded.items()
        if found.get(path)
        != (pytest.approx(value, rel=1e-3, abs=1e-4) if isinstance(value, float) else value)
    }
    assert differing == {}
