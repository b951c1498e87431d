import pytest

from poseface.errors import InputError
from posetune.report.ablation.studies import side_by_side
from posetune.report.schema import Results
from posetune.report.terminal import print_results
from support.reports import released, released_file


def pose_studies(folder, **test):
    for name in "ab":
        stored = released("poses")
        stored["test"] |= test
        (folder / name / "results.json").write_json(stored)
        probes = released_file("studies/search/probes.parquet")
        (folder / name / "probes.parquet").write_bytes(probes)
    return [folder / "a", folder / "b"]


@pytest.mark.parametrize("paired", [True, False])
def test_without_test_people_everyone_with_a_probe_was_tested(folder, capsys, paired):
    found = side_by_side(pose_studies(folder, digest="same", people=[]), None, paired)
    assert found["variants"]["b"]["test"]["mean"]["gallery_people"] == 10
    print_results(Results(**found))
    printed = capsys.readouterr().out
    assert ("On 10 unseen" in printed) == ("Against a" in printed) == paired


def test_a_pose_study_that_kept_no_probes_is_refused(folder):
    with pytest.raises(InputError, match="no test probes to compare"):
        side_by_side(pose_studies(folder), None, paired=True)
