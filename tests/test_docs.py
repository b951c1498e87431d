import re

import pytest

from poseface.data.importers import FORMATS
from posetune.study.file import load_study
from support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("file", sorted(ROOT.glob("search_spaces/*.yaml")), ids=lambda f: f.stem)
def test_every_shipped_study_is_valid_and_listed(file):
    assert load_study(file.stem).settings.name == file.stem
    assert f"`{file.stem}`" in text_of("studies.md")


def test_the_example_study_is_valid(tmp_path):
    example = re.search(r"(?s)```yaml\n(.*?)```", text_of("studies.md"))[1]
    (file := tmp_path / "example.yaml").write_text(example)
    assert len(load_study(str(file)).space) == 3


def test_every_format_is_listed():
    assert set(FORMATS) <= set(re.findall(r"(?m)^\| `(\w+)` \|", text_of("data.md")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w/.]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = (page.parent / path if path else page).read_text(encoding="utf-8")
        headings = re.findall(r"(?m)^#+ (.*)", target.lower())
        assert anchor in ["", *(heading.replace(" ", "-") for heading in headings)]
