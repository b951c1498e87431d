"""`compare --faces`, against cosines and t intervals that are worked out here."""

import hashlib
import json

import numpy as np
import pytest
from scipy import stats

import posetune
from poseface.data.face import Face
from poseface.data.pair_lists import PAIRS_FILE, Pair, encode_pairs
from poseface.data.writing import TableWriter, to_row
from poseface.location import Location
from support.makers import linear_recogniser
from support.without_ray import run_here

PEOPLE, YAWS = 30, (0, 45, 45, -90)
FED = {"input_range": "-1..1", "input_channels": "rgb"}


def write(folder, yaws=YAWS, pairs=()):
    """Each person is a pattern, under noise. Gives [people, photos, 16, 16, 3]."""
    random = np.random.default_rng(0)
    patterns = random.normal(127, 30, (PEOPLE, 1, 16, 16, 3))
    noise = random.normal(0, 33, (PEOPLE, len(yaws), 16, 16, 3))
    pixels = (patterns + noise).clip(0, 255).astype(np.uint8)
    faces = [
        Face(f"{person:02}", pixels[person, n], yaw, 0, source=f"{person}/{n}")
        for person in range(PEOPLE)
        for n, yaw in enumerate(yaws)
    ]
    writer = TableWriter(Location.of(folder))
    writer.add(list(map(to_row, faces)))
    writer.finish({PAIRS_FILE: encode_pairs(pairs)} if pairs else None)
    return pixels


def unit(pixels, matrix):
    planes = np.moveaxis(pixels / 127.5 - 1, -1, -3).reshape(*pixels.shape[:-3], -1)
    return (vectors := planes @ matrix) / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.fixture
def matrices(call):
    return [linear_recogniser(f"{name}.onnx", seed=n) for n, name in enumerate("abc")]


def test_rank1_is_paired_by_person(matrices):
    pixels, by_person = write("faces"), []
    for matrix in matrices[:2]:
        vectors = unit(pixels, matrix)
        hits = (vectors[:, 1:] @ vectors[:, 0].T).argmax(-1) == np.arange(PEOPLE)[:, None]
        by_person.append(hits @ [0.25, 0.25, 0.5])
    found = posetune.compare("a.onnx", "b.onnx", faces="faces", **FED)
    a, b = found["variants"].values()
    assert [own["test"]["mean"]["rank1"] for own in (a, b)] == pytest.approx(np.mean(by_person, 1))
    gains, difference = by_person[1] - by_person[0], b["against_baseline"]
    half = stats.t.ppf(0.975, PEOPLE - 1) * np.sqrt(stats.sem(gains) ** 2 + 2 / 90**2)
    assert (difference["gain"], difference["high"]) == pytest.approx(gains.mean() + np.r_[0, half])
    assert a["against_baseline"] is None
    assert found["conclusion"].startswith("On 30 people, a.onnx has rank-1")


def test_pair_lists_are_paired_and_agree_with_evaluate(call, matrices):
    pairs = [
        Pair("own", p % 4, f"{p}/0", f"{(p + other) % PEOPLE}/{n}", not other)
        for p in range(PEOPLE)
        for other in (0, 4)
        for n in (1, 2)
    ]
    write("faces", (None,) * 3, pairs)
    found = posetune.compare("a.onnx", "b.onnx", faces="faces", probe_px=8, **FED)
    rows = found["verification"]["own"]
    alone = [posetune.evaluate("faces", name, shrink_px=8, **FED) for name in rows]
    a, b = (own["verification"]["own"]["accuracy"] for own in alone)
    assert [own["accuracy"] for own in rows.values()] == [a, b]
    assert rows["b.onnx"]["against_baseline"]["gain"] == pytest.approx(b - a)
    assert list(found["models"].values()) == [own["model"] for own in alone]
    assert not found["variants"]
    assert "Verification, own: 120 pairs" in call("compare", *rows, "--faces", "faces").out


def test_the_commands_say_what_was_measured(call, matrices, tmp_path):
    write("faces")
    linear_recogniser("blind.onnx", side=1)
    given = ("blind.onnx", "a.onnx", "b.onnx", "--faces", "faces", "--baseline", "./a.onnx")
    found = json.loads(call("compare", *given, "--json").out)
    assert found["variants"]["blind.onnx"]["against_baseline"]["comparisons"] == 2
    assert "Worse than a.onnx: blind.onnx" in found["conclusion"]
    sha256 = hashlib.sha256((tmp_path / "a.onnx").read_bytes()).hexdigest()
    for command in (("compare", *given), ("evaluate", "faces", "--model", "a.onnx")):
        printed = call(*command, "--probe-px", 8).out
        assert f"a.onnx (sha256 {sha256[:12]}), fed 16 × 16 px as " in printed
        assert f"(digest {found['table']['digest'][:12]}), with probes shrunk to 8 px" in printed


def test_a_study_is_compared_on_the_people_whom_it_never_saw(matrices, tmp_path):
    write("faces")
    (tmp_path / "own.yaml").write_text(
        "data: faces\nsplit: {folds: 1}\nembedding: {backbone: a.onnx, epochs: 1, batch_size: 8}\n"
        "reconstruction: {epochs: 1}\n"
    )
    results = run_here("own.yaml", storage="runs")
    results["model"]["name"] = "embedding"  # Whichever won, it counts as trained.
    (tmp_path / "runs/studies/own/results.json").write_text(json.dumps(results))
    found = posetune.compare("a.onnx", "own", faces="faces")
    assert found["trained_on_the_table"] == ["own"]
    mean = found["variants"]["a.onnx"]["test"]["mean"]
    assert (mean["gallery_people"], mean["probes"]) == (6, 18)
    assert mean["rank1"] == pytest.approx(results["test"]["models"]["untrained"]["mean"]["rank1"])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("a.onnx b.onnx", "give --faces"),
        ("a b --probe-px 8", "--probe-px needs --faces"),
        ("a.onnx --faces faces", "two different models"),
        ("a.onnx ./a.onnx --faces faces", "two different models"),
        ("a.onnx d.onnx --faces faces", "There is no model"),
        ("a.onnx b.onnx --faces faces --baseline c.onnx", "no c.onnx to compare with"),
        ("a.onnx b.onnx --faces faces --unpaired", "always paired"),
        ("a.onnx b.onnx --faces faces --margin 2", "between 0 and 1"),
        ("a.onnx b.onnx --faces faces --probe-px 0", "--probe-px must be 1 or more"),
        ("a.onnx b.onnx --faces faces --probe-px 8 --shrink-px 9", "not both"),
    ],
)
def test_a_mistake_is_named(call, matrices, given, cause):
    write("faces")
    assert cause in call("compare", *given.split(), expect=2).err
