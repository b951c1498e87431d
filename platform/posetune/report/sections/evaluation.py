"""Every protocol's figures for one model, as `evaluate` prints them."""

from collections.abc import Mapping
from typing import Any

from poseface.data.poses import bin_title
from posetune.report.blocks import Blocks, Table, Text, interval
from posetune.report.schema import Accuracies, Accuracy
from posetune.report.sections.accuracy import yaw_table

Figures = Mapping[str, Any]


def evaluation(found: Figures, synthetic: bool) -> Blocks:
    """`found` is what `measure` gives."""
    if accuracies := found.get("accuracies"):
        title = "The table's own gallery" if "distractors" in found else "P2, every frontal face"
        yield yaw_table({"Rank-1": Accuracies(**accuracies)}, synthetic, f"{title}: rank-1")
    if distractors := found.get("distractors"):
        yield Text(f"Distractors, who are in the gallery and have no probe: {distractors}.\n")
    if left_out := found.get("left_out"):
        yield Text(f"Left out: {left_out} faces that are neither in the gallery nor probes.\n")
    if p1 := found.get("p1"):
        yield from _p1(p1)
    if continuous := found.get("continuous"):
        title = f"Continuous bins, each person's {continuous['gallery_images']} most frontal faces"
        yield yaw_table({"Rank-1": Accuracies(**continuous)}, synthetic, f"{title}: rank-1")
    for name, figures in found.get("verification", {}).items():
        yield from _verification(name, figures)
    for name, count in found.get("pairs_left_out", {}).items():
        yield Text(f"Left out of {name}: {count} pairs with a face that was not tested.")
    for name in found.get("unscored_lists", ()):
        yield Text(
            f"Verification, {name}: not scored. It needs two folds, and pairs of both kinds."
        )
    if probe := found.get("yaw_probe"):
        yield from _yaw_probe(probe)
    for name, value in found.get("metrics", {}).items():
        for key, figure in value.items() if isinstance(value, Mapping) else [("", value)]:
            shown = "not finite" if figure is None else f"{figure:.4g}"
            yield Text(f"{name}{key and ', '}{key}: {shown}")


def _p1(p1: Figures) -> Blocks:
    yield Text(
        f"P1, {p1['gallery_images']} random frontal faces each: rank-1 over {p1['draws']} draws:"
    )
    rows = {bin_title(end): each for end, each in p1["by_abs_yaw"].items()} | {"Mean": p1["mean"]}
    yield Table(
        ["|yaw|", "Probes", "Rank-1", "Deviation"],
        [
            [name, str(a["probes"]), interval(Accuracy(**a)), f"{a['deviation']:.3f}"]
            for name, a in rows.items()
        ],
    )
    if fewer := p1["people_with_fewer"]:
        yield Text(f"People with fewer frontal faces, who enrol all that they have: {fewer}.\n")


def _verification(name: str, found: Figures) -> Blocks:
    yield Text(
        f"Verification, {name}: {pair_accuracy(found)} on {found['pairs']} pairs in "
        f"{found['folds']} folds. AUC {found['auc']:.4f}, EER {found['eer']:.4f}."
    )
    for rate, at in found["at_false_accept_rate"].items():
        yield Text(
            f"  True accepts at a false-accept rate of {rate}: {at['true_accept_rate']:.4f} "
            f"(the rate came out at {at['false_accept_rate']:.2g})."
        )
    for rate in found["too_few_impostors_for"]:
        yield Text(
            f"  {found['impostor_pairs']} impostor pairs are too few to set a threshold "
            f"for a false-accept rate of {rate}."
        )
    if by_pose := found.get("by_pose"):
        yield Table(
            ["Larger |yaw|", "Pairs", "Accuracy"],
            [
                [f"{span}°", str(each["pairs"]), pair_accuracy(each)]
                for span, each in by_pose.items()
            ],
        )


def pair_accuracy(found: Figures) -> str:
    return "{accuracy:.4f} [{low:.4f}, {high:.4f}]".format(**found)


def _yaw_probe(probe: Figures) -> Blocks:
    yield Text(
        "Pose that a linear probe reads from the feature (none, if no better than guessing):"
    )
    cells = ("{error_deg:.1f}° [{low:.1f}, {high:.1f}]", "{guess_error_deg:.1f}°", "{r2:.2f}")
    yield Table(
        ["Angle", "Mean error", "By guessing", "Variance explained"],
        [
            [title, *(cell.format(**probe[key]) for cell in cells)]
            for key, title in {"yaw": "yaw", "abs_yaw": "|yaw|"}.items()
            if key in probe
        ],
    )
