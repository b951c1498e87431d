import numpy as np
import pytest

from poseface.data import embeddings
from poseface.data.embeddings import read_embeddings, write_embeddings
from support.makers import labels


@pytest.mark.parametrize("values_a_chunk", [10, 2**30])
def test_embeddings_read_back_however_many_chunks_they_take(folder, monkeypatch, values_a_chunk):
    monkeypatch.setattr(embeddings, "_VALUES_A_CHUNK", values_a_chunk)
    views = np.random.default_rng(0).random((2, 7, 4), np.float32)
    write_embeddings(labels((name, 0) for name in "abcdefg"), views, folder / "file")
    found, read = read_embeddings(folder / "file", mirrored=True)
    assert found["identity"].to_pylist() == list("abcdefg")
    np.testing.assert_array_equal(read, views)
