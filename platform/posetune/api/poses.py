"""The command that asks which poses a gallery needs."""

from typing import Any

from poseface.errors import InputError
from poseface.evaluation.pose_sets.settings import PoseSettings
from poseface.location import Location
from posetune.api.locations import Place, lasting
from posetune.api.options import settings_as_keywords


@settings_as_keywords(gallery="gallery_poses", probes="probe_poses")
def poses(
    gallery: Place,
    probes: Place,
    *,
    settings: PoseSettings,
    mirrors: bool = False,
    seed: int = 0,
    report: Place | None = None,
) -> dict[str, Any]:
    """Find the best set of gallery poses of each size, and the smallest that is as good as all.

    gallery: The embeddings of the gallery photos, as a Parquet file from `embed`.
    probes: The embeddings of the probes, which are other photos of the same people.
    mirrors: Also enrol each non-frontal photo's mirror image, which counts as no extra pose.
    seed: The random seed that divides people into folds, for the held-out scores.
    report: An HTML file to write the report to. Its figures also go into a folder beside it.
    """
    from poseface.evaluation.pose_sets.files import analyse_files
    from posetune.report.conclusion import with_caveats
    from posetune.report.poses.conclusion import gallery_conclusion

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
