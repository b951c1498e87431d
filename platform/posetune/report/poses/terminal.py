"""What the commands print about pose sets."""

from collections.abc import Mapping
from typing import Any

from posetune.report.conclusion import MODEL_TITLES, gain, interval
from posetune.report.poses.conclusion import SET_TITLES
from posetune.report.terminal import print_accuracies, print_table
from posetune.study.space import show

_STEPS_SHOWN = 13


def print_pose_study(results: Mapping[str, Any]) -> None:
    print()
    print_gallery_sets(results["gallery"], results["synthetic"])
    if training := results["training"]:
        print("\nThe best training sets, by validation rank-1 (optimistic):")
        print_table(
            ["Trial", "Size", "Mirror", "Rank-1", "Set"],
            [
                [
                    str(t["number"]),
                    str(t["size"]),
                    show(t["mirror"]),
                    f"{t['score']:.3f}",
                    t["poses"],
                ]
                for t in training["front"]
            ],
        )
        models = {MODEL_TITLES[name]: value for name, value in results["test"]["models"].items()}
        print_accuracies(models, results["synthetic"], "The winner's test rank-1")
    if results["tables"]:
        print(f"The report has the {len(results['tables'])} tables of experiments.")
    print(f"\n{results['conclusion']}")


def print_gallery_sets(found: Mapping[str, Any], synthetic: bool) -> None:
    people = f"{found['gallery']['people']} {'synthetic heads' if synthetic else 'people'}"
    print(f"Rank-1 of {found['probes']['faces']} probes among {people}, with 95% intervals:")
    steps = [step for step in found["frontier"] if step["size"] < found["all_poses"]["size"]]
    named = [(step["text"] + " *" * (not step["exact"]), step) for step in steps[:_STEPS_SHOWN]]
    named += [("the paper's: " + found["paper"]["text"], found["paper"])] if found["paper"] else []
    priced, worst = bool(found["settings"]["costs"]), found["settings"]["objective"] == "worst"
    print_table(
        [
            "Size",
            *["Cost"] * priced,
            "Best",
            *["Worst yaw"] * worst,
            "Held out",
            "Against all",
            "Set",
        ],
        [
            [
                str(step["size"]),
                *[f"{step['cost']:g}"] * priced,
                f"{step['rank1']:.3f}",
                *([f"{step['worst_yaw_rank1']:.3f}"] if worst else []),
                interval(step["held_out"]),
                gain(step["held_out"]["against_all"]) if text != "all" else "",
                text,
            ]
            for text, step in [*named, ("all", found["all_poses"])]
        ],
    )
    notes = [
        "Best is optimistic. Held out chooses the set on some people and scores it on the others.",
        any(not step["exact"] for step in steps[:_STEPS_SHOWN]) and "* Found by a heuristic.",
        len(steps) > _STEPS_SHOWN and "--json has the larger sets.",
        *map(_equal_photos, found["equal_photos"]),
        found["choice"] and found["choice"]["equivalent"]["of"] and _stability(found["choice"]),
        *_left_out(found.get("left_out", {})),
    ]
    print(*filter(None, notes), sep="\n")


def _equal_photos(row: Mapping[str, Any]) -> str:
    return (
        f"{SET_TITLES[row['set']]} gives {row['from_the_set']['rank1']:.3f}, and as many photos "
        f"of poses at random {row['from_all_poses']['rank1']:.3f}: {gain(row['difference'])}."
    )


def _stability(choice: Mapping[str, Any]) -> str:
    stability, equivalent = choice["stability"], choice["equivalent"]
    return (
        f"The chosen set is the best in {stability['best_again']:.0%} of resamples of the people. "
        f"Of the next {equivalent['of']}, {equivalent['count']} are equivalent to it."
    )


def _left_out(counts: Mapping[str, int]) -> list[str]:
    reasons = {
        "gallery_without_pose": "gallery faces with no pose",
        "strangers": "probes of people who are not in the gallery",
    }
    return [f"Left out: {count} {reasons[key]}." for key, count in counts.items() if count]
