"""Which poses a gallery needs, and a pose study's tables of experiments."""

from collections.abc import Sequence
from dataclasses import replace

from posetune.report.blocks import (
    Blocks,
    Cell,
    Details,
    Figure,
    Table,
    Text,
    decimal,
    gain,
    interval,
    note,
    text,
)
from posetune.report.conclusion import SET_TITLES, people_text
from posetune.report.poses.shots import instruction, to_photograph
from posetune.report.schema import FrontierSet, Gallery, Results
from posetune.report.sections.accuracy import probe_conditions
from posetune.report.text import written

_STEPS_SHOWN = 13
_LEFT_OUT = {
    "gallery_without_pose": "gallery faces with no pose",
    "strangers": "probes of people who are not in the gallery",
}


def shot_list(results: Results) -> Blocks:
    if not ((found := results.gallery) and (chosen := to_photograph(found))):
        return
    yield Text("What to photograph", "h2")
    yield Table(
        ["Photo", "Ask the person to", "Yaw", "Pitch"],
        [
            [
                number,
                instruction(pose),
                f"{pose['yaw_deg']:g}°",
                "any" if pose["pitch_deg"] is None else f"{pose['pitch_deg']:g}°",
            ]
            for number, pose in enumerate(chosen.poses, start=1)
        ],
        "The shot list, which is not yet confirmed:" if found.estimate else "The shot list:",
        brief=True,
    )
    yield Figure("shots", "The poses to photograph, by yaw and pitch")
    yield note(
        "Left and right are the person's own. Someone who turns to their own left has their nose "
        "towards the right of the picture, which is a positive yaw.",
        brief=True,
    )


def frontier(results: Results) -> Blocks:
    if not (found := results.gallery):
        return
    steps = [(s.text, s) for s in found.frontier if s.size < found.all_poses.size]
    fixed = [(f"{SET_TITLES['paper']}: {found.paper.text}", found.paper)] if found.paper else []
    fixed.append((SET_TITLES["all_poses"], found.all_poses))
    among = "at least " * bool(results.training)
    among += people_text(found.gallery.people, results.synthetic)
    yield Text("Accuracy against the number of poses", "h2")
    if results.variants:
        yield text(f"The pose sets below are those of {results.model.variant}.", brief=True)
    yield Figure("frontier", "Rank-1 of the best gallery set of each size")
    yield replace(
        _set_table(found, [*steps[:_STEPS_SHOWN], *fixed]),
        caption=f"Rank-1 of {found.probes.faces} probes of {found.probes.people} people among "
        f"{among}, with 95% intervals:",
        brief=True,
    )
    if larger := steps[_STEPS_SHOWN:]:
        yield Details("Larger sets", _set_table(found, larger), brief=True)
    aim = "at its worst yaw" if found.settings["objective"] == "worst" else "over all probes"
    yield note(f"Each set has the best rank-1 {aim}, so that figure is optimistic.", brief=True)
    yield note(
        "The held-out figure chooses the set without a group of people and scores it on that "
        "group, in turn.",
        found.tested.how != "in turn"
        and f"This table is over everyone, and the answer above over the {found.tested.people} "
        "test people alone, so their figures differ.",
        results.training
        and "It counts every probe alike, while the training tables below average over yaw bins.",
        "Every set was counted."
        if all(step.exact for _, step in steps)
        else "* Found by a heuristic; the others are the best of every set.",
        *(f"Left out: {count} {_LEFT_OUT[key]}." for key, count in found.left_out.items() if count),
        brief=True,
    )
    yield note(
        *probe_conditions(results),
        "Brackets are 95% intervals over people.",
        "Positive yaw turns the nose to the image's right, and positive pitch looks up.",
    )
    if mirrored := results.gallery_with_mirrors:
        yield Text("If mirror images are enrolled too", "h3")
        yield text(mirrored.conclusion)


def _set_table(found: Gallery, steps: Sequence[tuple[str, FrontierSet]]) -> Table:
    priced = bool(found.settings["costs"])
    return Table(
        [
            "Size",
            "Against all poses",
            "Held-out rank-1",
            *["Cost"] * priced,
            "Set",
            "Optimistic rank-1",
            "Worst yaw",
        ],
        [
            [
                step.size,
                gain(step.held_out.against_all) if step.size < found.all_poses.size else "",
                interval(step.held_out),
                *[written(step.cost)] * priced,
                name + " *" * (not step.exact),
                decimal(step.rank1),
                decimal(step.worst_yaw_rank1),
            ]
            for name, step in steps
        ],
    )


def firmness(results: Results) -> Blocks:
    if not ((found := results.gallery) and (choice := found.choice) and choice.equivalent.of):
        return
    own, equivalent = choice.stability, choice.equivalent
    sizes = ", ".join(str(each.size) for each in choice.tested_sets)
    yield Text("How firm the choice is", "h2")
    yield text(
        f"In {own.resamples} resamples of the people, the chosen set is the best of the "
        f"{own.sets_compared} leading ones {own.best_again:.0%} of the time, and within the "
        f"tolerance of the best {own.within_tolerance_of_best:.0%} of the time.",
        f"Of the other {equivalent.of}, {equivalent.count} are equivalent to it.",
        found.tested.how == "in turn"
        and f"Made again without each group, the choice has {sizes} poses.",
        brief=True,
    )
    if equivalent.sets:
        yield Details("The best equivalent sets", Table([], [[each] for each in equivalent.sets]))
    shares = [
        [
            written(pose["yaw_deg"]),
            "any" if pose["pitch_deg"] is None else written(pose["pitch_deg"]),
            f"{pose['in_best_set']:.2f}",
        ]
        for pose in own.poses
    ]
    yield Details(
        "How often each pose is in the best set", Table(["Yaw", "Pitch", "Share"], shares)
    )


def equal_photos(results: Results) -> Blocks:
    if not results.gallery:
        return
    yield Text("The same number of photos", "h2")
    yield Table(
        ["Set", "Difference", "Photos a person", "From its poses", "From poses at random"],
        [
            [
                SET_TITLES[row.set],
                gain(row.difference),
                written(row.photos_a_person),
                *map(interval, (row.from_the_set, row.from_all_poses)),
            ]
            for row in results.gallery.equal_photos
        ],
        brief=True,
    )
    yield note(
        "More poses are also more photos. Here the whole gallery is thinned at random to as many "
        "photos as each set has. Both sides are scored on people who played no part in choosing "
        "the set, so the photos are a mean over the sets chosen without each group."
    )


def pose_by_pose(results: Results) -> Blocks:
    if not results.gallery:
        return
    yield Text("Pose by pose", "h2")
    if any(results.gallery.maps["by_probe_pose"].values()):
        yield Text("Rank-1 at each pose of the probes", "h3")
        yield Figure("by_probe", "Rank-1 by the probe's yaw and pitch")
        yield Text("Rank-1 of each yaw of the probes, with one yaw in the gallery", "h3")
        yield Figure("matrix", "Rank-1 by the probe's yaw and the gallery's")
    yield Text("Rank-1 over all probes, with one pose in the gallery", "h3")
    yield Figure("one_pose", "Rank-1 by the yaw and pitch of a single gallery pose")
    yield note(
        "A cell has few probes, so small differences are noise.",
        "The JSON has each cell's count and interval.",
    )


def experiments(results: Results) -> Blocks:
    if results.tables:
        yield Text("Experiments", "h2")
        yield note(
            "Rank-1, above its 95% interval. A dot is a cell with no probes or no gallery, and is "
            "left out of the mean. Differences are paired over people."
        )
    for table in results.tables:
        several = len(table.columns) > 1
        sized = len({row.gallery_yaws for row in table.rows}) > 1
        head = [*table.columns, "Mean"] if several else ["Rank-1"]
        rows: list[list[Cell]] = [
            [
                row.label,
                gain(row.against_first),
                *[str(row.gallery_yaws or "")] * sized,
                *(interval(cell, 2) if cell else "·" for cell in [*row.cells * several, row.mean]),
                row.mean.probes if row.mean else "",
            ]
            for row in table.rows
        ]
        yield Text(table.title, "h3")
        head = ["", "Against the first", *["Gallery yaws"] * sized, *head, "Probes"]
        yield Table(head, rows, style="grid")
