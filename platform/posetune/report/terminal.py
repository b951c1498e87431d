"""What the commands print."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from posetune.report.conclusion import MODEL_TITLES, audit_summary, interval
from posetune.study.space import show

_CAPTURES = {
    "separate": "gallery and probes come from different captures",
    "shared": "gallery and probes may share a capture, as not everyone has a second",
    "views": "the probes are synthetic views, as the data has no turned photos",
}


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
        ("Audit", audit_summary(plan["audit"]) if folds else ""),
        ("Protocol", _CAPTURES[plan["captures"]]),
        ("Poses", plan.get("poses", "")),
        ("Trunks", plan["kind"] == "reconstruction" and _trunks(folds, plan["trunks_per_trial"])),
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
    print(*(f"{label:9}{text}" for label, text in lines if text), sep="\n")


def _variants(plan: Mapping[str, Any]) -> list[tuple[str, str]]:
    if "variants" not in plan:
        return []
    lines = [("Variants", f"compared with {plan['baseline']}; seeds: {plan['seeds']}")]
    for name, changes in plan["variants"].items():
        listed = ", ".join(f"{key}={show(value)}" for key, value in changes.items())
        lines.append(("", f"{name}: {listed or 'as written'}"))
    counts = "{shared} for the test and {folds} for validation; unshared, they would be {unshared}"
    return [*lines, ("Trunks", counts.format(**plan["trunks"]) if plan["trunks"]["shared"] else "")]


def _users(arms: Sequence[Sequence[Any]], count: int) -> str:
    variants, seeds = (list(dict.fromkeys(side)) for side in zip(*arms, strict=True))
    who = "every variant" if len(variants) == count else "; ".join(variants)
    return f"{who}, {f'seed {seeds[0]}' if len(seeds) == 1 else 'every seed'}"


def _trunks(folds: int, per_trial: bool) -> str:
    if per_trial:
        return f"{folds} for each trial's embedding settings, and 1 for the winner's refit"
    return f"{folds + 1}: one a fold, blind to its validation people, and one for the refit"


def print_results(results: Mapping[str, Any]) -> None:
    models = {MODEL_TITLES[name]: value for name, value in results["test"]["models"].items()}
    print()
    print_accuracies(models, results["synthetic"], "Test rank-1")
    best = results["best"]
    print(
        f"Best trial: {best['number']}, at epoch {best['epoch']}. "
        f"Validation rank-1 {best['score']:.3f} (optimistic)."
    )
    for key, value in best["params"].items():
        print(f"  {key}={show(value, 3)}")
    print(f"\n{results['conclusion']}")


def print_accuracies(models: Mapping[str, Any], synthetic: bool, title: str) -> None:
    first = next(iter(models.values()))
    people = f"{first['mean']['gallery_people']} {'synthetic heads' if synthetic else 'people'}"
    print(f"{title} among {people}, with 95% intervals:")
    rows = {
        f"{end}°": [m["by_abs_yaw"][end] for m in models.values()] for end in first["by_abs_yaw"]
    }
    rows["mean"] = [model["mean"] for model in models.values()]
    print_table(
        ["|yaw|", "Probes", *models],
        [[name, str(cells[0]["probes"]), *map(interval, cells)] for name, cells in rows.items()],
    )


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], width: int = 120) -> None:
    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, width=width).print(table)
