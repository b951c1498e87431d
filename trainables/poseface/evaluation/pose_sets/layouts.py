"""Tables of experiments as a study file writes them, and their cells. Nothing here is heavy."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from poseface.data.pose_text import Written, bins_between, checked
from poseface.settings import Settings

UNTRAINED = "untrained"
_BINS = "bins"
Count = Annotated[int, Field(ge=1, le=10_000)] | Literal["all"]


def _poses_or(*words: str) -> BeforeValidator:
    def check(written: Any) -> Any:
        return written if written in words else checked(written)

    return BeforeValidator(check, json_schema_input_type=Written)


class Sampling(Settings):
    probes: Count = "all"
    """The number of probes sampled for each person in each cell of a table. Ung et al. use 1."""
    gallery: Count = "all"
    """The number of gallery photos sampled for each person in each cell of a table. Ung et al. use
    15."""
    repeats: int = Field(5, ge=1, le=1000)
    """The number of random samples to average over, in each cell that samples its photos."""


class Line(Settings):
    """What a row, a column or a whole table says of its cells."""

    label: str = ""
    """The title to show in the report."""
    probes: Annotated[str, _poses_or(_BINS)] = "all"
    """The pose set of the probes, or `bins` for one row or column for each yaw bin."""
    gallery: Annotated[str, _poses_or(_BINS)] = "all"
    """The pose set of the gallery, or `bins` for one row or column for each yaw bin."""
    mirrors: bool = False
    """Whether to enrol the mirror image of each non-frontal gallery photo too."""
    one_photo_a_yaw: bool = False
    """Whether to enrol only one photo of each person at each yaw, chosen at random."""
    training: Annotated[str, _poses_or("gallery", "probes")] = "none"
    """The pose set to fine-tune on, or `gallery` or `probes` for the cell's own gallery or probe
    poses. With `none`, there is no fine-tuning."""
    training_mirrors: bool = False
    """Whether to fine-tune on the mirror images of the non-frontal photos too."""

    def expanded(self, bins: Sequence[str]) -> list["Line"]:
        """`bins` stands for one line a yaw bin."""
        sides = [side for side in ("probes", "gallery") if getattr(self, side) == _BINS]
        return [self.model_copy(update=dict.fromkeys(sides, b)) for b in bins] if sides else [self]

    @property
    def title(self) -> str:
        parts = [
            self.probes != "all" and f"probes {self.probes}",
            self.gallery != "all" and f"gallery {self.gallery}",
            self.mirrors and "with mirrors",
            self.training not in ("none", "gallery", "probes") and f"trained on {self.training}",
            self.training_mirrors and "and its mirrors",
        ]
        return self.label or " ".join(part for part in parts if part) or "all poses"


class Table(Line):
    probes: Annotated[str, _poses_or()] = "all"
    """The pose set of the probes."""
    gallery: Annotated[str, _poses_or()] = "all"
    """The pose set of the gallery."""
    rows: tuple[Line, ...] = Field((Line(),), min_length=1, max_length=100)
    """The table's rows. Each takes the same keys as a table, except `rows`, `columns` and
    `both_ways`. Its `probes` or `gallery` may be `bins`, which gives one row for each yaw bin."""
    columns: tuple[Line, ...] = Field((Line(),), min_length=1, max_length=100)
    """The table's columns, which are written in the same way as its `rows`."""
    both_ways: bool = False
    """Whether to report the table a second time, with the gallery poses and the probe poses
    exchanged. Ung et al. reduce the gallery's poses in their §3, and the probes' in their Table
    3."""

    @property
    def trains(self) -> bool:
        return any(line.training != "none" for line in (self, *self.rows, *self.columns))

    def named_sets(self) -> Iterator[tuple[str, str]]:
        """Each pose set that it names, with its key."""
        for line in (self, *self.rows, *self.columns):
            for key in ("probes", "gallery", "training"):
                if (text := getattr(line, key)) not in (_BINS, "gallery", "probes"):
                    yield key, text


class Cell(Settings):
    probes: tuple[str, ...]
    """A probe is in all of these sets."""
    gallery: tuple[str, ...]
    mirrors: bool
    one_photo_a_yaw: bool
    model: str


class Layout(Settings):
    title: str
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    cells: tuple[tuple[Cell, ...], ...]


ModelOf = Callable[[Sequence[str], bool], str]
"""Names the model that trains on the poses in all of these sets, with or without their mirrors."""


def lay_out(table: Table, edges_deg: Sequence[float], model_of: ModelOf) -> Iterator[Layout]:
    bins = bins_between(edges_deg)
    rows, columns = (
        [each for line in lines for each in line.expanded(bins)]
        for lines in (table.rows, table.columns)
    )

    def layout(title: str, turn: Callable[[Line], Line]) -> Layout:
        return Layout(
            title=title,
            rows=tuple(turn(row).title for row in rows),
            columns=tuple(turn(column).title for column in columns),
            cells=tuple(
                tuple(_cell(list(map(turn, (table, row, c))), model_of) for c in columns)
                for row in rows
            ),
        )

    yield layout(table.title, lambda line: line)
    if table.both_ways:
        yield layout(f"{table.title}, the other way round", _exchanged)


def _exchanged(line: Line) -> Line:
    training = {"gallery": "probes", "probes": "gallery"}.get(line.training, line.training)
    sides = {"probes": line.gallery, "gallery": line.probes, "training": training}
    return line.model_copy(update=sides)


def _cell(lines: Sequence[Line], model_of: ModelOf) -> Cell:
    sides = {side: tuple(getattr(line, side) for line in lines) for side in ("probes", "gallery")}
    named = [line.training for line in lines if line.training != "none"]
    training = [text for name in named for text in sides.get(name, (name,))]
    mirrored = any(line.training_mirrors for line in lines)
    return Cell(
        probes=sides["probes"],
        gallery=sides["gallery"],
        mirrors=any(line.mirrors for line in lines),
        one_photo_a_yaw=any(line.one_photo_a_yaw for line in lines),
        model=model_of(training, mirrored) if training else UNTRAINED,
    )
