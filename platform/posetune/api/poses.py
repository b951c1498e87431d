"""The command that asks which poses a gallery needs."""

from collections.abc import Mapping, Sequence
from typing import Any

from posetune.api.locations import Place, lasting


def poses(
    gallery: Place,
    probes: Place,
    *,
    gallery_poses: str = "all",
    probe_poses: str = "all",
    by: str = "pose",
    step_deg: float = 15,
    objective: str = "mean",
    tolerance: float = 0.02,
    max_size: int | None = None,
    require: str = "none",
    forbid: str = "none",
    costs: Mapping[str, float] | Sequence[str] = (),
    mirrors: bool = False,
    seed: int = 0,
    report: Place | None = None,
) -> dict[str, Any]:
    """The best set of gallery poses of each size, and the smallest that is as good as all.

    `gallery` and `probes` are files from `embed`. `report` is an HTML file to write; its figures
    also go into a folder beside it.
    """
    from poseface.errors import InputError
    from poseface.evaluation.pose_sets.files import analyse_files
    from poseface.evaluation.pose_sets.settings import PoseSettings
    from poseface.location import Location
    from posetune.api.options import settings_of
    from posetune.report.conclusion import with_caveats
    from posetune.report.poses.conclusion import gallery_conclusion

    written = {"gallery": gallery_poses, "probes": probe_poses, "by": by, "step_deg": step_deg}
    written |= {"objective": objective, "tolerance": tolerance, "max_size": max_size}
    written |= {"require": require, "forbid": forbid, "costs": costs}
    settings = settings_of(PoseSettings, written, gallery="gallery_poses", probes="probe_poses")
    page = lasting(report) if report else None
    if page and not page.name.lower().endswith(".html"):
        raise InputError(f"The report is a web page, so {page} must end in .html.")

    found = analyse_files(Location.of(gallery), Location.of(probes), settings, mirrors, seed)
    said = with_caveats(gallery_conclusion(found, found["synthetic"]), found["yaw_estimated"])
    found = {"conclusion": said} | found
    if page:
        from posetune.report.files import page_files
        from posetune.report.schema import Results

        results, folder = Results.of_gallery(found), f"{page.name.rpartition('.')[0]}-figures"
        for name, content in page_files(results, page.name, folder).items():
            (page.parent / name).write_bytes(content)
    return found
