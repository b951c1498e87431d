import re
import tomllib

import pytest

from poseface.data.importers import FORMATS
from posetune.study.file import load_study
from support.needs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("file", sorted(ROOT.glob("search_spaces/*.yaml")), ids=lambda f: f.stem)
def test_every_shipped_study_is_valid_and_listed(file):
    given = ["data=faces", "embedding.backbone=model.onnx"] * (file.stem == "adapt")
    assert load_study(file.stem, given).settings.name == file.stem
    assert f"`{file.stem}`" in text_of("studies.md")


def test_the_example_study_is_valid(tmp_path):
    example = re.search(r"(?s)```yaml\n(.*?)```", text_of("studies.md"))[1]
    (file := tmp_path / "example.yaml").write_text(example)
    assert len(load_study(str(file)).space) == 3


def test_every_format_is_listed():
    assert set(FORMATS) <= set(re.findall(r"(?m)^\| `(\w+)` \|", text_of("data.md")))


def links_in(page):
    found = re.findall(r"\[([^][]*)\]\(([\w/.-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8"))
    return [(text, page.parent / (path or page.name), anchor) for text, path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_the_heading_or_the_code_that_they_name(page):
    for text, target, anchor in links_in(page):
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
        if target.suffix == ".py" and (name := re.fullmatch(r"`(\w+)`", text)):
            assert re.search(rf"(?m)^(class|def) {name[1]}\b", target.read_text(encoding="utf-8"))


def test_the_readme_leads_to_every_page():
    linked = {target for _, target, _ in links_in(ROOT / "README.md")}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_each_declared_floor_is_the_version_that_is_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    pins = (ROOT / "constraints.txt").read_text(encoding="utf-8").lower().replace("_", "-").split()
    floors = [re.sub(r"\[.*\]", "", own).replace(">=", "==") for own in project["dependencies"]]
    assert set(floors) <= set(pins)
