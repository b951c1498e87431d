"""The commands that run a model over a face table, and the one that reads its embeddings."""

import sys
from contextlib import redirect_stdout

from typer import Option

from posetune.cli.deriving import Call, Commands, Json, print_json

app = Commands()
_MODEL = Option(
    help="The model: an .onnx file, an iResNet's .pth file, or a finished study's folder."
)


@app.derived(model=_MODEL, out=Option())
def embed(call: Call, out: str) -> None:
    """Write each face's labels and embedding to a Parquet file."""
    print(f"Wrote {call()} embeddings to {out}.")


@app.derived(model=_MODEL)
def evaluate(call: Call, as_json: Json = False) -> None:
    """Evaluate a model on a face table.

    It reports rank-1 accuracy by yaw, verification on any pair lists, and how well a linear probe
    predicts yaw from the embeddings.
    """
    # What a user's metric prints must not end up in the JSON.
    with redirect_stdout(sys.stderr):
        found = call()
    if as_json:
        print_json(found)
        return
    from poseface.data.poses import YAWS_ARE_ESTIMATES
    from posetune.report.terminal import print_measured, print_protocols

    print_measured(found)
    if found["datasets"]:
        print(f"Data: {'; '.join(found['datasets'])}.\n")
    if found["yaw_estimated"]:
        print(f"{YAWS_ARE_ESTIMATES}\n")
    if tested := found.get("test_people"):
        print("The study's test people, whom this model never saw:\n")
        print_protocols(tested, found["synthetic"])
        print("The whole table. It includes the training people, so this is not a test result:\n")
    print_protocols(found, found["synthetic"])


@app.derived(gallery=Option(), probes=Option(), seed=Option(min=0))
def poses(call: Call, as_json: Json = False) -> None:
    """Find the fewest gallery poses that recognise people as well as all poses."""
    found = call()
    if as_json:
        print_json(found)
        return
    from posetune.report.schema import Results
    from posetune.report.terminal import print_results

    print_results(Results.of_gallery(found))
