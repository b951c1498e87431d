"""What `plan` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

from posetune.report.conclusion import audit_summary, counted
from posetune.study.space import show

_CAPTURES = {
    "separate": "gallery and probes come from different captures",
    "shared": "gallery and probes may share a capture, as not everyone has a second",
    "views": "the probes are synthetic views, as the data has no non-frontal photos",
    "marked": "the table marks its own gallery and probes",
}
_OUTER = "the whole search runs {} times, with other test people each time (split.outer)"


def print_plan(plan: Mapping[str, Any]) -> None:
    lines = [("Study", f"{plan['name']}, in {plan['folder']}")]
    for source in plan["data"]:
        kind = "synthetic faces" if source["synthetic"] else "faces"
        lines.append(
            ("Data", f"{source['name']}: {source['faces']} {kind} of {source['people']} people")
        )
    split, trials, folds = plan["people"], plan["trials"], len(plan["people"]["validation"])
    validation = ", ".join(map(str, split["validation"]))
    held_out = f"{split['test']} test people, {split['development']} others; folds of {validation}"
    lines += [
        ("Split", held_out if folds else "none: nothing trains, so everyone is in the gallery"),
        ("", split["outer_folds"] and _OUTER.format(split["outer_folds"])),
        *_power(plan),
        ("Audit", audit_summary(plan["audit"]) if folds else ""),
        ("Protocol", _CAPTURES[plan["captures"]]),
        ("Poses", plan.get("poses", "")),
        ("Networks", plan["kind"] == "reconstruction" and _trunks(folds, plan["trunks_per_trial"])),
        *_variants(plan),
        (
            "Search",
            trials["budget"] and "{budget} trials, {stored} of them stored".format(**trials),
        ),
        *(("", f"{key}: {distribution}") for key, distribution in plan["space"].items()),
    ]
    for number, stage in enumerate(plan["stages"]):
        state = "stored" if stage["stored"] else "to run"
        users = f"  [{_users(stage['arms'], len(plan['variants']))}]" if "arms" in stage else ""
        after = f"  after {', '.join(map(str, stage['after']))}" if stage["after"] else ""
        lines.append(
            ("" if number else "Stages", f"{number:>3} {state}  {stage['title']}{users}{after}")
        )
    if trials["budget"]:
        winners = "each variant's winner" if "variants" in plan else "the winner"
        lines.append(("Then", f"refit {winners}, test once, and export model.onnx"))
    lines += [*_resources(plan["resources"]), ("Size", _size(plan["estimate"]))]
    lines.append(("Time", _time(plan["estimate"], plan["resources"]["gpus"])))
    print(*(f"{label:9}{text}" for label, text in lines if text), sep="\n")


def _power(plan: Mapping[str, Any]) -> list[tuple[str, str]]:
    if not (power := plan.get("power")):
        return []
    said = (
        f"{power['test_people']} test people can be expected to confirm a gain in rank-1 of "
        f"{plan['detectable_gain']:.3f} or more"
    )
    return [("Power", said), *(("", advice) for advice in power["advice"])]


def _variants(plan: Mapping[str, Any]) -> list[tuple[str, str]]:
    if "variants" not in plan:
        return []
    lines = [("Variants", f"compared with {plan['baseline']}; seeds: {plan['seeds']}")]
    for name, changes in plan["variants"].items():
        listed = ", ".join(f"{key}={show(value)}" for key, value in changes.items())
        lines.append(("", f"{name}: {listed or 'as written'}"))
    counts = "{shared} for the test and {folds} for validation; unshared, they would be {unshared}"
    return [
        *lines,
        ("Networks", counts.format(**plan["trunks"]) if plan["trunks"]["shared"] else ""),
    ]


def _users(arms: Sequence[Sequence[Any]], count: int) -> str:
    variants, seeds = (list(dict.fromkeys(side)) for side in zip(*arms, strict=True))
    who = "every variant" if len(variants) == count else "; ".join(variants)
    return f"{who}, {f'seed {seeds[0]}' if len(seeds) == 1 else 'every seed'}"


def _trunks(folds: int, per_trial: bool) -> str:
    if per_trial:
        return f"{folds} for each trial's embedding settings, and 1 for the winner's refit"
    return f"{folds + 1}: one per fold, without its validation people, and one for the refit"


def _resources(found: Mapping[str, Any]) -> list[tuple[str, str]]:
    where = "this one" if found["local"] else f"{found['nodes']} in the cluster"
    gpus = "any GPUs that it has" if found["gpus"] is None else f"{found['gpus']} GPUs"
    lines = [("Machines", f"{where}, with {found['cpus']} cores and {gpus}")]
    for name in ("trainings", "trials"):
        if share := found[name]:
            each = f"{share['cpus']} core{'s' * (share['cpus'] > 1)}"
            each += f" and {share['gpus']:g} GPU" * bool(share["gpus"])
            each = f"{share['workers']} workers of {each}" if share["workers"] > 1 else each
            lines.append(("", f"{name}: {share['concurrency']} at a time, each on {each}"))
    return lines


def _size(estimate: Mapping[str, Any]) -> str:
    return (
        "a node needs about {memory_gb:.1f} GB of memory and {disk_gb:.1f} GB of disk, and a GPU "
        "would need {gpu_memory_gb:.1f} GB"
    ).format(**estimate)


def _time(estimate: Mapping[str, Any], gpus: int | None) -> str:
    if not estimate["seconds"]:
        return "all of this is stored"
    return (
        f"roughly {_duration(estimate['seconds'])} without a GPU, or "
        f"{_duration(estimate['seconds_on_gpus'])} on {counted(gpus or 1, 'GPU')}. This is a "
        "guess, to a factor of 2 or 3"
    )


def _duration(seconds: int) -> str:
    units = (("days", 86400), ("hours", 3600), ("min", 60), ("s", 1))
    unit, size = next(each for each in units if seconds >= 2 * each[1])
    return f"{float(f'{seconds / size:.2g}'):.0f} {unit}"
