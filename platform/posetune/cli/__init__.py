"""The `posetune` command: it parses, calls `posetune.api`, and prints."""

import atexit
import gc
import signal
import sys

import typer

from poseface.errors import InputError
from posetune.api.gc_threshold import collecting_seldom
from posetune.cli import faces, models, storage, studies
from posetune.errors import StudyError

app = typer.Typer(
    help="Hyperparameter search for pose-invariant face recognition.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (studies, storage, faces, models):
    app.add_typer(commands.app)


@collecting_seldom()
def main() -> None:
    atexit.register(gc.freeze)  # The last collection would take a second.
    # `ray job stop` and Kubernetes end a study as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A log that cannot hold ° or a person's name must not cost the result.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="posetune")
    except (InputError, StudyError, OSError) as error:
        print(f"posetune: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
