import re

import pytest

from poseface.data.importers import FORMATS
from posetune.study.file import load_study
from posetune.study.space import show
from support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_every_setting_is_listed_with_its_default(tmp_path):
    (file := tmp_path / "bare.yaml").write_text("data: rendered")
    defaults = {key: show(value) for key, value in load_study(str(file)).flat().items()}
    del defaults["name"], defaults["data"]
    assert dict(re.findall(r"(?m)^\| `([\w.]+)` \| `(.*?)` \|", text_of("studies.md"))) == defaults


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
