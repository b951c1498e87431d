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
    """Probes a person in each cell of a table. Ung et al. draw 1."""
    gallery: Count = "all"
    """Gallery photos a person. They draw 15."""
    repeats: int = Field(5, ge=1, le=1000)
    """Draws to average, wherever a cell draws at random."""


class Line(Settings):
    """What a row, a column or a whole table says of its cells."""

    label: str = ""
    """The title."""
    probes: Annotated[str, _poses_or(_BINS)] = "all"
    """A pose set, or `bins` for one line a yaw bin."""
    gallery: Annotated[str, _poses_or(_BINS)] = "all"
    """A pose set, or `bins` for one line a yaw bin."""
    mirrors: bool = False
    """Enrol each turned photo's mirror image too."""
    one_photo_a_yaw: bool = False
    """Enrol one photo at each yaw, drawn at random."""
    training: Annotated[str, _poses_or("gallery", "probes")] = "none"
    """Fine-tune on this pose set, or on the cell's `gallery` or `probes`."""
    training_mirrors: bool = False
    """Fine-tune on the turned photos' mirror images too."""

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
    """Each has the keys of a table, but for `rows`, `columns` and `both_ways`. Its `probes` or
    `gallery` may be `bins`, for one row a yaw bin."""
    columns: tuple[Line, ...] = Field((Line(),), min_length=1, max_length=100)
    """As the rows."""
    both_ways: bool = False
    """Report it again with the gallery's poses and the probes' exchanged. Ung et al.'s §3
    reduces the gallery, and their Table 3 the probes."""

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
