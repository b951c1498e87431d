import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from poseface.data.alignment import TEMPLATE
from poseface.errors import InputError
from support.photos import fields, imported, picture, plant

CLEAN = (
    "path,identity,yaw_deg,pitch_deg,split\n"
    "faces/a.png,007,-22.5,0,train\n"
    "faces/b.png,Zoë,45,,test\n"
)
LABELS = "source identity yaw_deg pitch_deg split"
EXPECTED = [("faces/a.png", "007", -22.5, 0, "train"), ("faces/b.png", "Zoë", 45, None, "test")]


@pytest.fixture
def read(folder):
    plant(folder, ["faces/a.png", "faces/b.png"], side=112)

    def read(text, encoding="utf-8", **options):
        if isinstance(text, dict):
            pq.write_table(pa.table(text), f"{folder}/list")
        else:
            (folder / "list").write_bytes(text.encode(encoding))
        (folder / "out").delete()
        return list(imported("manifest", folder / "list", folder / "out", **options).values())

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ";").replace("22.5", "22,5"), "utf-8"),
        (CLEAN.replace("-22.5", '"−22,5°"').replace(",,", ",N/A,"), "utf-8"),
        (CLEAN.replace("yaw_deg", "Yaw").replace("path", "PATH").replace("test", "Test"), "utf-8"),
        (CLEAN.replace(",", " , "), "utf-8"),
        (CLEAN.replace("\n", "\n\n,,,,\n"), "utf-8"),
        ("Faces, spring term\n\n" + CLEAN, "utf-8"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "utf-8"),
        (CLEAN.replace("faces/", ".\\faces\\"), "utf-8"),
        (CLEAN.replace("faces/", "C:\\Users\\me\\set\\faces\\"), "utf-8"),
        (CLEAN.replace("ë", "e\u0308") + CLEAN, "utf-8"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(read, text, encoding):
    assert [fields(row, LABELS) for row in read(text, encoding)] == EXPECTED


def test_parquet_reads_as_text_does(read):
    names = ["path", *LABELS.split()[1:]]
    rows = read(dict(zip(names, zip(*EXPECTED, strict=True), strict=True)))
    assert [fields(row, LABELS) for row in rows] == EXPECTED


def test_radians_are_converted_once_they_are_declared_and_signs_can_be_turned(read):
    text = CLEAN.replace("-22.5", "-0.5").replace("45", "1.5708")
    with pytest.raises(InputError, match=r"look like radians.*--angles radians"):
        read(text)
    rows = read(text, angles="radians", negate_yaw=True)
    assert [round(row["yaw_deg"], 1) for row in rows] == [28.6, -90]


def test_landmarks_come_before_a_box_in_any_spelling(read):
    spaced = " ".join(map(str, TEMPLATE.ravel()))
    for cell in (spaced, spaced.replace(".", ","), str(TEMPLATE.tolist())):
        rows = read(
            "path;identity;landmarks;left;top;right;bottom\n"
            f"faces/a.png;a;{cell};0;0;50;50\nfaces/b.png;b;;13;13;99;99\n"
        )
        assert [row["alignment"] for row in rows] == ["landmarks", "box"]
        for seed, row in enumerate(rows):
            assert abs(row["image"].astype(int) - picture(seed)).mean() < 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-22.5", "-22,5"), "line 2 has 6 cells, and the header 5. Put quotes"),
        (CLEAN.replace("45", "left"), "line 3: yaw_deg must be a number, not 'left'"),
        (CLEAN.replace("45", "315"), "line 3: yaw_deg must lie between -180 and 180"),
        (CLEAN.replace("Zoë", "7"), "are the identities '007' and '7' one person"),
        (CLEAN.replace("Zoë", ""), "line 3: the identity is empty"),
        (CLEAN.replace("test", "probe"), "split must be train, validation or test"),
        (CLEAN.replace("yaw_deg", "head_yaw"), "does the column 'head_yaw' mean yaw_deg"),
        (CLEAN.replace("identity", "who"), "needs a header with the columns path and identity"),
        (CLEAN.replace("b.png", "c.png"), "The test split needs faces/c.png"),
        (CLEAN + "faces/b.png,Zoë,60,,test\n", "line 4: faces/b.png was listed before"),
        ("path,identity,x,y,w,h\nfaces/a.png,a,.1,.1,.5,.5\n", "a box must be four numbers in"),
        ("path;identity;x;y;w;h\nfaces/a.png;a;1.234;1;50;50\n", "is box_x 1.234 over a thousand"),
        ("path,identity\n", "lists no photos"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_text_in_a_legacy_encoding_is_refused(read):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(CLEAN, "cp1252")
