"""The command that asks which poses a gallery needs."""

from typing import Annotated

import typer
from typer import Option

from posetune.api import poses as api
from posetune.cli.output import Json, print_json

app = typer.Typer()


@app.command()
def poses(
    gallery: Annotated[str, Option(help="Embeddings of the enrolled photos, from `embed`.")],
    probes: Annotated[str, Option(help="Embeddings of other photos of the same people.")],
    gallery_poses: Annotated[str, Option(help="Such as 'yaw -45..45 pitch 0'.")] = "all",
    probe_poses: Annotated[str, Option(help="The poses that must be recognised.")] = "all",
    by: Annotated[str, Option(help="pose, or yaw to merge each yaw's pitches.")] = "pose",
    step_deg: Annotated[float, Option(help="Continuous angles are rounded to this.")] = 15,
    objective: Annotated[str, Option(help="mean, or worst for the probes' worst yaw.")] = "mean",
    tolerance: Annotated[float, Option(help="The rank-1 that may be given up.")] = 0.02,
    max_size: Annotated[int | None, Option(help="The most poses in a set.")] = None,
    require: Annotated[str, Option(help="Poses that every set has.")] = "none",
    forbid: Annotated[str, Option(help="Poses that no set has.")] = "none",
    costs: Annotated[
        list[str] | None, Option(help="Such as 'yaw -90, 90=3'. Others cost 1. Repeatable.")
    ] = None,
    mirrors: Annotated[bool, Option("--mirrors", help="Enrol mirror images for free.")] = False,
    seed: Annotated[int, Option(min=0, help="Deals the people into groups.")] = 0,
    report: Annotated[str | None, Option(help="An HTML file to write, with figures.")] = None,
    as_json: Json = False,
) -> None:
    """Find the fewest poses to photograph, by counting every set of them."""
    found = api.poses(
        gallery,
        probes,
        gallery_poses=gallery_poses,
        probe_poses=probe_poses,
        by=by,
        step_deg=step_deg,
        objective=objective,
        tolerance=tolerance,
        max_size=max_size,
        require=require,
        forbid=forbid,
        costs=costs or (),
        mirrors=mirrors,
        seed=seed,
        report=report,
    )
    if as_json:
        print_json(found)
        return
    from posetune.report.schema import Results
    from posetune.report.terminal import print_results

    print_results(Results.of_gallery(found))
