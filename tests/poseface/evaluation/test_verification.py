import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.metrics.pairwise import paired_cosine_distances

from poseface.data.pair_lists import Pair
from poseface.errors import InputError
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.evaluation.protocols import measure
from support.makers import labels

SETTINGS = ProtocolSettings()


def faces(count, yaws=(None,)):
    table = labels(("anyone", yaws[n % len(yaws)]) for n in range(count))
    return table.append_column("source", pa.array(map(str, range(count))))


def ten_folds(count=600):
    """Pair n is faces n and count + n. Gives [3, faces, features] views, and the pairs."""
    random = np.random.default_rng(0)
    same, people = np.arange(count) % 2 == 0, random.normal(size=(2, count, 8))
    people[1, same] = people[0, same]
    views = people.reshape(-1, 8) + random.normal(size=(3, 2 * count, 8))
    pairs = [Pair("FP", n * 10 // count, str(n), str(count + n), same[n]) for n in range(count)]
    return views.astype(np.float32), pairs


def test_each_fold_is_judged_at_the_threshold_of_the_others():
    # The first fold's scores are all higher, so no one threshold suits both.
    cosines = [0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1]
    views = np.array([[(3, 0), *((c, np.sqrt(1 - c * c)) for c in cosines)]])

    def verify(seconds):
        pairs = [Pair("FP", n // 4, "0", str(row), n % 4 < 2) for n, row in enumerate(seconds)]
        return measure(faces(9), views, pairs, "shared", SETTINGS, 0)["verification"]["FP"]

    assert verify(range(1, 9))["accuracy"] == 0.5
    found = verify([1, 3, 5, 7, 2, 4, 6, 8])
    assert (found["accuracy"], found["high"], found["pairs"]) == (1, 1, 8)
    assert found["low"] == pytest.approx(0.025 ** (1 / 8))
    assert "by_pose" not in found


@pytest.mark.parametrize("view_count", [1, 2, 3])
def test_ten_folds_equal_a_plain_loop_over_scikit_learns_curves(view_count):
    views, pairs = ten_folds()
    views, table = views[:view_count], faces(1200, (0, -30, 31, 45, -80, None, 10))
    settings = ProtocolSettings(false_accept_rates=(0.1, 0.001))
    found = measure(table, views, pairs, "shared", settings, 0)["verification"]["FP"]

    summed = views[:2].sum(axis=0)
    second = views[2] if view_count == 3 else summed
    scores = 1 - paired_cosine_distances(summed[:600], second[600:])
    same, right, accepted = np.array([pair.same for pair in pairs]), [], []
    for own in np.arange(10)[:, None] == np.arange(600) // 60:
        false, true, cuts = roc_curve(same[~own], scores[~own], drop_intermediate=False)
        best = np.flatnonzero(np.isclose(true - false, (true - false).max()))[-1]
        right += list((scores[own] > cuts[best : best + 2].mean()) == same[own])
        accepted += list(scores[own] > cuts[np.argmax(false > 0.1)])
    right, accepted = np.array(right), np.array(accepted)
    assert found["accuracy"] == pytest.approx(right.mean())
    assert found["auc"] == pytest.approx(roc_auc_score(same, scores))
    assert found["at_false_accept_rate"] == {
        "0.1": {
            "true_accept_rate": accepted[same].mean(),
            "false_accept_rate": accepted[~same].mean(),
        }
    }
    assert (found["too_few_impostors_for"], found["impostor_pairs"]) == (["0.001"], 300)

    yaws = table["yaw_deg"].to_pylist()
    known = [n for n in range(600) if None not in (yaws[n], yaws[600 + n])]
    expected = {}
    for name, low, high in (("0-30", -1, 30), ("30-45", 30, 45), (">60", 60, 90), (">30", 30, 90)):
        within = [n for n in known if low < max(abs(yaws[n]), abs(yaws[600 + n])) <= high]
        expected[name] = (right[within].mean(), len(within))
    assert {k: (v["accuracy"], v["pairs"]) for k, v in found["by_pose"].items()} == expected


def test_pairs_that_lack_a_face_are_refused_or_left_out_and_counted():
    views, pairs = ten_folds(100)
    strays = [Pair("FP", 0, "0", "absent", True), Pair("FF", 0, "absent", "1", False)]
    one_fold = [Pair("one", 0, "0", "1", same) for same in (True, False)]
    one_kind = [Pair("kind", fold, "0", "1", True) for fold in (0, 1)]
    arguments = (faces(200), views, pairs + strays + one_fold + one_kind, "shared", SETTINGS, 0)
    with pytest.raises(InputError, match="needs 'absent'"):
        measure(*arguments)
    assert measure(*arguments, leave_out_pairs=True) == {
        **measure(faces(200), views, pairs, "shared", SETTINGS, 0),
        "pairs_left_out": {"FP": 1, "FF": 1},
        "unscored_lists": ["FF", "kind", "one"],
    }
