import pytest

from posetune.store.outputs import Outputs

FILES = {"figures/a.svg": b"a", "results.json": b"1"}


def are_from(folder, basis):
    return Outputs(folder).basis == basis and not Outputs(folder).lost()


@pytest.mark.parametrize("harm", [lambda file: file.delete(), lambda file: file.write_bytes(b"b")])
def test_files_are_up_to_date_until_one_is_harmed_or_the_basis_changes(folder, harm):
    assert not are_from(folder, "one")
    Outputs(folder).write("one", FILES)
    Outputs(folder).write("one", {"results.json": b"2"})
    assert are_from(folder, "one")
    assert not are_from(folder, "two")
    harm(folder / "figures/a.svg")
    assert not are_from(folder, "one")


def test_only_files_that_were_written_here_and_are_out_of_date_are_deleted(folder):
    (folder / "figures/mine.svg").write_bytes(b"")
    Outputs(folder).write("one", FILES)
    Outputs(folder).write("two", {"results.json": b"2"})
    assert folder.sizes().keys() == {"figures/mine.svg", "results.json", "outputs.json"}
