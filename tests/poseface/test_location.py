import pytest

from poseface.errors import InputError
from poseface.location import Location


def test_writing_makes_folders_and_leaves_no_draft(folder, tmp_path):
    (folder / "a b" / "ü.gz").write_bytes(b"plain")
    assert [path.name for path in (tmp_path / "a b").iterdir()] == ["ü.gz"]
    assert (tmp_path / "a b/ü.gz").read_bytes() == b"plain"


def test_children_are_sorted_and_leave_out_hidden_files(folder):
    for name in ("b.json", "a.json", "._a.json", "c.txt"):
        (folder / name).write_bytes(b"")
    assert [child.name for child in folder.children(".json")] == ["a.json", "b.json"]
    assert (folder / "absent").children() == []


def test_a_relative_path_is_fixed_when_it_is_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Location.of("faces/").url == str(tmp_path.resolve() / "faces")


def test_other_schemes_are_refused():
    with pytest.raises(InputError, match="neither a path nor an s3"):
        Location.of("gs://bucket/faces")
