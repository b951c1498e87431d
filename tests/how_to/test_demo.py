import json
from urllib.request import urlopen

from support.processes import TINY, free_port, wait_until

PAGE = "demo.md"
SMALL = [
    *TINY,
    "rendered={people: 16, frontal_views: 2, turned_views: 4}",
    "split.folds=1",
    "search.trials=2",
    "resources.concurrency=1",
]


def test_the_demo_ends_with_a_report_that_mlflow_serves(reader):
    assert "20 trials, 0 of them stored" in reader.run(reader.next()).stdout
    assert not list(reader.home.iterdir())

    printed = reader.run(reader.next(*SMALL)).stdout
    report = reader.named("runs/studies/demo/report.html")
    results = json.loads(report.with_name("results.json").read_text())
    assert results["conclusion"] in printed
    assert report.with_name("model.onnx").is_file()
    assert list(report.parent.glob("figures/*.svg"))

    port = free_port()
    url = f"http://127.0.0.1:{port}/get-artifact?path=report.html&run_uuid="
    with reader.start(reader.next("--port", port)) as ui:
        served = wait_until(lambda: urlopen(url + results["mlflow_run_id"]), ui).read()
    assert served == report.read_bytes()
    assert not reader.commands
