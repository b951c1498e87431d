import math
import subprocess
import sys
from collections import Counter

import pytest
from pydantic import ValidationError

from poseface.synthesis.views import RenderSettings, plan_views


def yaw_bin(view):
    return math.ceil(abs(view.yaw_deg) / 15)


def test_each_capture_has_half_the_frontal_views_and_every_bin():
    views = plan_views(RenderSettings())
    assert Counter(view.identity for view in views) == {f"head-{k:03d}": 16 for k in range(80)}
    assert 14 < max(abs(view.pitch_deg) for view in views) <= 15
    assert len({view.yaw_deg for view in views}) == len(views)
    for start in range(0, len(views), 16):
        frontal, turned = views[start : start + 4], views[start + 4 : start + 16]
        assert all(abs(view.yaw_deg) <= 5 for view in frontal)
        assert all(5 < abs(view.yaw_deg) <= 90 for view in turned)
        assert Counter(view.capture for view in frontal) == {"1": 2, "2": 2}
        assert len({(view.capture, yaw_bin(view)) for view in turned}) == 12
        assert len({(view.yaw_deg > 0, yaw_bin(view)) for view in turned}) == 12


@pytest.mark.parametrize("count", [2, 4, 7, 18, 24])
def test_any_number_of_turned_views_is_split_evenly(count):
    turned = plan_views(RenderSettings(people=1, frontal_views=1, turned_views=count))[1:]
    halves = {count // 2, (count + 1) // 2}
    assert len(turned) == count
    assert sum(view.yaw_deg > 0 for view in turned) in halves
    assert sum(view.capture == "1" for view in turned) in halves
    assert len({yaw_bin(view) for view in turned}) == min(max(halves), 6)


def test_views_depend_on_the_seed_and_not_on_the_number_of_people():
    few = plan_views(RenderSettings(people=2))
    assert few == plan_views(RenderSettings(people=5))[: len(few)]
    assert few != plan_views(RenderSettings(people=2, seed=1))


@pytest.mark.parametrize(
    "field", ["people", "frontal_views", "turned_views", "max_pitch_deg", "seed"]
)
def test_a_negative_setting_is_refused(field):
    with pytest.raises(ValidationError, match=field):
        RenderSettings(**{field: -1})


def test_planning_imports_nothing_heavy():
    script = "import sys, poseface.synthesis.views; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "cv2", "torch"} & set(modules)
