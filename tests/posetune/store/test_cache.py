import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from poseface.location import Location
from posetune.store import cache
from posetune.store.cache import local_copy


@pytest.fixture
def source(folder, monkeypatch):
    monkeypatch.setenv("POSETUNE_CACHE", f"{folder}/node")
    (folder / "source/deep/file").write_bytes(b"0123456789")
    return folder / "source"


def test_many_users_at_once_fetch_once(source):
    fetched = []

    def use(_):
        with local_copy(source, "x", lambda copy: (fetched.append(copy), time.sleep(0.1))) as copy:
            return (copy / "deep/file").read_bytes()

    assert set(ThreadPoolExecutor(4).map(use, range(8))) == {b"0123456789"}
    assert len(fetched) == 1


def test_a_rejected_copy_is_not_kept(source, folder):
    with pytest.raises(ZeroDivisionError), local_copy(source, "x", lambda copy: 1 / 0):
        pass
    assert sum(Location.of(folder / "node").sizes().values()) == 0


def test_old_copies_make_room_unless_they_are_in_use(source, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 15)
    copies = {}
    with local_copy(source, "oldest, in use") as held:
        for name in ("old", "recent", "new"):
            time.sleep(0.02)
            with local_copy(source, name) as copies[name]:
                pass
    assert held.exists()
    assert [copy.exists() for copy in copies.values()] == [False, True, True]
