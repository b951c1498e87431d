"""MLflow's real UI in a browser, on studies that were logged through a tracking server."""

import json
import re
import subprocess
import urllib.request
from math import log10
from unittest.mock import patch

import mlflow
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from poseface.location import Location
from poseface.models.recogniser import open_recogniser
from posetune.errors import StudyError
from posetune.report.files import page_files
from posetune.report.schema import Results
from posetune.tracking.database import open_client
from posetune.tracking.pages import FOR_TRAINING
from posetune.tracking.server import default_uri
from support.makers import trial
from support.needs import program
from support.processes import POSETUNE, TINY, free_port, started, wait_until
from support.reports import KINDS, ablated, released, searched
from support.without_ray import run_here

HOSTILE = "<b>a</b> [b](http://c.invalid) *d* $e$ &amp; www.f.invalid :smile: @g"
GAMMAS = [1e-4, 1e-2, 1]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    program("chromium")
    storage, port = Location.of(tmp_path_factory.mktemp("ui")), free_port()
    client = open_client(default_uri(storage), storage)
    for name in ("demo", "ablation"):
        client.create_experiment(name, f"{storage}/artefacts", FOR_TRAINING)
    command, url = (
        [*POSETUNE, "ui", "--storage", storage, "--port", port],
        f"http://127.0.0.1:{port}",
    )
    with (
        started(command, stdout=subprocess.DEVNULL) as ui,
        pytest.MonkeyPatch.context() as variables,
    ):
        wait_until(lambda: urllib.request.urlopen(f"{url}/health"), ui)
        variables.setenv("MLFLOW_TRACKING_URI", url)
        yield url, storage


@pytest.fixture(scope="module")
def search(server):
    key = "reconstruction.gamma_self"
    trials = [
        trial(number, 0.1, 0.2, score, params={key: gamma})
        for number, (gamma, score) in enumerate(zip(GAMMAS, [0.75, 0.75, 0.75], strict=True))
    ]
    space = "reconstruction={gamma_self: {loguniform: [1e-5, 1]}}"
    return searched(server[1] / "search", [space], trials, winner=1).results


@pytest.fixture(scope="module")
def browser(server):
    """No name or address resolves in it but the server's."""
    only = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=program("chromium"),
            args=[f"--host-resolver-rules={only}", "--no-proxy-server", "--disable-quic"],
        )
        context, asked = chromium.new_context(viewport={"width": 1920, "height": 1200}), []
        context.on("request", lambda request: asked.append(request.url))
        yield context
    assert [
        url for url in asked if not url.startswith(("http://127.0.0.1:", "data:", "blob:"))
    ] == []


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page()


def open_parent(page, server, results):
    """Gives the address of the first link in its description with each text."""
    run = mlflow.MlflowClient().get_run(results["mlflow_run_id"]).info
    page.goto(f"{server[0]}/#/experiments/{run.experiment_id}/runs/{run.run_id}")
    expect(page.get_by_text(results["conclusion"], exact=True)).to_be_visible()
    links = page.locator("p", has_text="Open the report").get_by_role("link").all()
    return {a.inner_text(): f"{server[0]}/{a.get_attribute('href')}" for a in reversed(links)}


def axes(page):
    """The values on each axis of the parallel coordinates."""
    expect(page.locator(".parcoords .axis-title").first).to_be_visible()
    found = page.locator(".js-plotly-plot").first.evaluate("plot => plot.data[0].dimensions")
    return {axis["label"]: axis["values"] for axis in found}


def test_the_report_opens_from_the_parent_run(page, server, search):
    page.goto(open_parent(page, server, search)["Open the report"])
    report = page.frame_locator("iframe").first
    expect(report.locator(".conclusion")).to_have_text(search["conclusion"])
    expect(report.locator("img").first).not_to_have_js_property("naturalWidth", 0)


def test_tied_trials_are_compared_winner_first_and_by_their_curves_and_settings(
    page, server, search
):
    links = open_parent(page, server, search)
    page.goto(links["curves"])
    chart = page.locator("[data-testid=experiment-view-compare-runs-card]").filter(
        has=page.get_by_text("validation/rank1", exact=True)
    )
    chart.scroll_into_view_if_needed()
    expect(chart.locator(".scatterlayer .trace").first).to_be_attached()
    curves = chart.locator(".js-plotly-plot").evaluate("plot => plot.data.map(line => line.y)")
    assert set(map(tuple, curves)) == {(0.1, 0.2, each["score"]) for each in search["trials"]}

    page.goto(links["table"])
    for row, texts in enumerate([("trial 001", "0.75", "true"), ("trial 000", "0.75", "0.0001")]):
        for text in texts:
            cell = page.locator(f"[role=row][row-index='{row}']").get_by_text(text, exact=True)
            expect(cell).to_be_visible()

    page.locator(".ag-header-select-all:visible input").first.click()
    page.get_by_role("button", name="Compare", exact=True).click()
    found = axes(page)
    assert dict(zip(found["Log10 gamma_self"], found["best_validation_rank1"], strict=True)) == {
        log10(each["params"]["reconstruction.gamma_self"]): each["score"]
        for each in search["trials"]
    }


def test_variants_are_compared_by_their_test_and_a_name_stays_text(page, server):
    variants = {"plain": {}, HOSTILE: {"embedding.epochs": 1}}
    results = ablated(server[1] / "ablation", json.dumps(variants)).results
    assert HOSTILE in results["conclusion"]
    links = open_parent(page, server, results)
    assert page.locator("p", has_text="unseen").locator("*").count() == 0
    page.goto(links["parallel coordinates"])
    found = axes(page)
    assert list(found) == ["Variant", "embedding.epochs", "Test rank1"]
    assert found["embedding.epochs"] == [results["settings"]["embedding.epochs"], 1]
    expected = [variant["test"]["mean"]["rank1"] for variant in results["variants"].values()]
    assert found["Test rank1"] == pytest.approx(expected)


def test_the_logged_model_loads_from_the_server(server, search):
    uri = mlflow.MlflowClient().get_run(search["mlflow_run_id"]).data.tags["model_uri"]
    pixels = np.random.default_rng(0).integers(256, size=(2, 16, 16, 3), dtype=np.uint8)
    images = pixels.transpose(0, 3, 1, 2).astype(np.float32) / 127.5 - 1
    (embeddings,) = mlflow.pyfunc.load_model(uri).predict(images).values()
    expected = open_recogniser(server[1] / "search/model.onnx")(pixels)
    np.testing.assert_allclose(embeddings, expected, atol=1e-4)


FITS = """() => {
    const edge = document.documentElement.clientWidth;
    document.querySelectorAll("details").forEach(each => each.open = true);
    const outside = [...document.querySelectorAll("body *")].filter(
        each => each.getBoundingClientRect().right > edge + 1);
    return [document.documentElement.scrollWidth - edge, outside.map(each => each.innerText)];
}"""


@pytest.mark.parametrize("width", [390, 750])
@pytest.mark.parametrize("kind", KINDS)
def test_a_report_fits_its_frame_and_its_figures_can_be_read(browser, kind, width):
    page = browser.new_page()
    page.set_viewport_size({"width": width, "height": 900})
    page.set_content(page_files(Results.model_validate(released(kind)))["report.html"].decode())
    assert page.evaluate(FITS) == [0, []]
    scales = page.locator("picture img").evaluate_all(
        "all => all.map(i => i.width / i.naturalWidth)"
    )
    assert min(scales) > 0.85


@pytest.fixture(scope="module")
def moved(heads, tmp_path_factory):
    """A storage that was moved after two kinds of study had finished, one had failed and one was
    killed as it ran. Gives the links that `posetune ui` prints, and the finished results."""
    root, study = tmp_path_factory.mktemp("moved"), ["demo", f"data={heads}", *TINY]
    with pytest.MonkeyPatch.context() as variables:
        variables.delenv("MLFLOW_TRACKING_URI", raising=False)
        variants = "ablation={seeds: 1, variants: {paper: {}, none: {reconstruction: none}}}"
        finished = {
            name: run_here(*study, *more, f"name={name}", storage=root / "before")
            for name, more in (("plain", []), ("ablated", [variants]))
        }
        broken = ["reconstruction.method=reconstruction", "reconstruction.learning_rate=1e30"]
        with pytest.raises(StudyError):
            run_here(*study, *broken, "name=failed", storage=root / "before")
        with (
            patch("support.without_ray.attempt_trial", side_effect=SystemExit),
            patch("posetune.tracking.runs.StudyRuns.close"),
            pytest.raises(SystemExit),
        ):
            run_here(*study, "name=running", storage=root / "before")
        (root / "before").rename(root / "after")
        command = [*POSETUNE, "ui", "--storage", root / "after", "--port", port := free_port()]
        with started(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as ui:
            lines = [ui.stdout.readline() for _ in range(5)]
            wait_until(lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}/health"), ui)
            yield dict(line.strip().split(": ") for line in lines[1:]), finished


@pytest.mark.parametrize(
    ("name", "words", "status"),
    [
        ("failed", "It failed. Every trial failed", "Failed"),
        ("running", "It is running", "Running"),
    ],
)
def test_the_link_to_an_unfinished_study_says_what_has_become_of_it(
    page, moved, name, words, status
):
    page.goto(moved[0][name])
    expect(page.get_by_text(words)).to_be_visible()
    expect(page.get_by_text(status, exact=True).first).to_be_visible()


def test_the_link_to_a_moved_study_leads_to_its_answer_and_its_report(page, moved):
    links, finished = moved
    page.goto(links["plain"])
    expect(page.get_by_text(finished["plain"]["conclusion"], exact=True).first).to_be_visible()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open the report").first.click()
    expect(opened.value.frame_locator("iframe").first.locator(".conclusion")).to_be_visible()


def test_two_kinds_of_study_compare_by_their_exported_models_test(page, moved):
    links, finished = moved
    ids = [re.search(r"experiments/(\d+)/runs/(\w+)", links[name]).groups() for name in finished]
    experiments, runs = map(json.dumps, zip(*ids, strict=True))
    page.goto(
        f"{links['plain'].partition('#')[0]}#/compare-runs?runs={runs}&experiments={experiments}"
    )
    # The table is two grids of loose cells, so a row is whatever lies level with its name.
    name = page.get_by_role("link", name="test/rank1", exact=True).last
    level = """name => [...name.closest("[role=grid]").parentElement.parentElement
        .querySelectorAll("[role=row] > div")]
        .filter(cell => cell.style.top == name.parentElement.style.top)
        .map(cell => cell.innerText)"""
    title, *values = name.evaluate(level)
    assert title == "test/rank1"
    shown = list(map(float, values))
    expected = [results["model"]["test"]["rank1"] for results in finished.values()]
    assert shown == pytest.approx(expected, abs=1e-3)
