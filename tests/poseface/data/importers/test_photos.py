"""Photos as cameras and editors save them, and imports that go wrong."""

import os
import struct
import zlib
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from poseface.data.importers import cropping
from poseface.data.importers.dataset import UnreadableError
from poseface.data.importers.decoding import decode_photo
from poseface.data.table import FaceTable
from poseface.errors import InputError
from support.photos import encoded, imported, lfw_tree, picture, plant

COLOUR = picture(0)
GREY = COLOUR[..., 0]


def turned_by_exif():
    (exif := PIL.Image.Exif())[0x0112] = 6
    return encoded(np.rot90(COLOUR), "JPEG", quality=98, subsampling=0, exif=exif)


@pytest.mark.parametrize(
    ("name", "file", "expected"),
    [
        ("a.JPG", encoded(COLOUR, "JPEG", quality=98, subsampling=0), COLOUR),
        ("a.bmp", encoded(COLOUR, "BMP"), COLOUR),
        ("a.webp", encoded(COLOUR, "WEBP", lossless=True), COLOUR),
        ("cmyk.jpeg", encoded(PIL.Image.fromarray(COLOUR).convert("CMYK"), "JPEG"), COLOUR),
        ("exif.jpg", turned_by_exif(), COLOUR),
        ("opaque.png", encoded(np.dstack([COLOUR, np.full_like(GREY, 255)])), COLOUR),
        ("clear.png", encoded(np.dstack([COLOUR, np.zeros_like(GREY)])), 128),
        ("grey.pgm", encoded(GREY, "PPM"), GREY[..., None]),
        ("deep.png", encoded(GREY.astype(np.uint16) * 257), GREY[..., None]),
        (
            "deep.pgm",
            b"P5 112 112 1020 " + (GREY.astype(int) * 4).astype(">u2").tobytes(),
            GREY[..., None],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_kind_of_file_gives_the_same_picture(folder, name, file, expected):
    (folder / "in/a" / name).write_bytes(file)
    (row,) = imported("folders", folder / "in", folder / "out").values()
    assert np.abs(row["image"].astype(int) - expected).mean() < 2


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_photo_beyond_the_limit_is_refused_by_its_header():
    file = bytearray(encoded(GREY))
    file[16:24] = struct.pack(">II", 13_000, 13_000)
    file[29:33] = struct.pack(">I", zlib.crc32(file[12:29]))
    with pytest.raises(UnreadableError, match="limit of 150,000,000 pixels"):
        decode_photo(bytes(file))


def test_an_unreadable_training_photo_is_listed_and_left_out(folder):
    root = plant(folder / "in", ["a/1.png"])
    (root / "a/2.jpg").write_bytes(encoded(COLOUR, "JPEG")[:900])
    (root / "a/3.jpg").write_bytes(b"")
    assert list(imported("folders", root, folder / "out")) == ["a/1.png"]
    listed = (folder / "out/_left_out.txt").read_bytes().decode().splitlines()
    assert [line[:21] for line in listed[:2]] == ["a/2.jpg: it is damage", "a/3.jpg: it is not an"]


def test_an_unreadable_photo_that_a_protocol_needs_is_an_error(folder):
    (lfw_tree(folder / "one") / "Bo_B/Bo_B_0002.jpg").write_bytes(b"junk")
    with pytest.raises(InputError, match=r"A pair list needs Bo_B/Bo_B_0002\.jpg"):
        imported("lfw", folder / "one/lfw", folder / "out")
    (plant(folder / "two", ["train/a/1.png"]) / "test/b/1.png").write_bytes(b"junk")
    with pytest.raises(InputError, match=r"The test split needs test/b/1\.png"):
        imported("folders", folder / "two", folder / "out")


@pytest.mark.parametrize(("change", "read_again"), [({}, 3), ({"cropped": True}, 7)])
def test_an_import_goes_on_after_an_interruption(folder, monkeypatch, change, read_again):
    monkeypatch.setattr("poseface.data.importers.importing.ROWS_PER_FILE", 2)
    root = plant(folder / "in", [f"a/{number}.png" for number in range(7)])
    (root / "a/1.png").write_bytes(b"junk")
    read, stop_at, face = [], ["a/5.png"], cropping.Cropper.face

    def watched(cropper, photo):
        if photo.source in stop_at:
            raise KeyboardInterrupt
        read.append(photo.source)
        return face(cropper, photo)

    monkeypatch.setattr(cropping.Cropper, "face", watched)
    with pytest.raises(KeyboardInterrupt):
        imported("folders", root, folder / "out")
    with pytest.raises(InputError, match="did not finish"):
        FaceTable(folder / "out")
    read, stop_at = [], []
    imported("folders", root, folder / "out", **change)
    assert len(read) == read_again
    imported("folders", root, folder / "calm")
    assert FaceTable(folder / "out").digest == FaceTable(folder / "calm").digest
    assert b"a/1.png" in (folder / "out/_left_out.txt").read_bytes()


def test_a_resumed_import_takes_changed_pixels_and_mended_photos(folder, monkeypatch):
    monkeypatch.setattr("poseface.data.importers.importing.ROWS_PER_FILE", 2)
    root = plant(folder / "in", [f"train/a/{number}.bmp" for number in range(4)])
    (root / "train/a/0.bmp").write_bytes(encoded(picture(7), "BMP"))
    for path in ("train/a/3.bmp", "val/b/1.bmp"):
        (root / path).write_bytes(b"junk")
    with pytest.raises(InputError, match="validation split needs"):
        imported("folders", root, folder / "out")
    before = Path(root.path, "train/a/0.bmp").stat()
    for path in (changed := ("train/a/0.bmp", "train/a/3.bmp", "val/b/1.bmp")):
        (root / path).write_bytes(encoded(COLOUR, "BMP"))
    os.utime(f"{root}/train/a/0.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    rows = imported("folders", root, folder / "out")
    np.testing.assert_array_equal([rows[path]["image"] for path in changed], [COLOUR] * 3)
