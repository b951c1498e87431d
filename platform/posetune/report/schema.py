"""`results.json` as types. It is a stored format, so what is read is written back as it was."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from poseface.models.settings import BackboneSettings

TEST_PEOPLE = "test people"
"""Among the protocols' tables, the name of the study's own test."""

Values = dict[str, Any]
"""Free in form: settings by dotted key, or what a stage or a user's metric found."""


class Part(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    def as_json(self) -> dict[str, Any]:
        """What was never given stays absent, and unknown keys are kept."""
        return self.model_dump(mode="json", exclude_unset=True)


class Difference(Part):
    gain: float
    low: float
    high: float
    verdict: str


class ModelDifference(Difference):
    model: str
    against: str


class SearchGain(Difference):
    start: float
    exported: float
    """Each one's value of the objective."""
    against: str
    people: int


class BaselineDifference(Difference):
    p: float
    family_low: float
    family_high: float
    family_p: float
    by_seed: list[float]
    over: str


class Accuracy(Part):
    rank1: float
    low: float
    high: float
    probes: int
    gallery_people: int
    by_seed: list[float] = []


class Accuracies(Part):
    mean: Accuracy
    by_abs_yaw: dict[str, Accuracy]


class Tested(Part):
    looks: int = 0
    also_used_by: list[str] = []
    digest: str | None = None
    people: list[str] = []
    distractors: int = 0
    """How many of those are only in the gallery."""
    models: dict[str, Accuracies] = {}
    differences: list[ModelDifference] = []

    @property
    def people_sought(self) -> int:
        return len(self.people) - self.distractors


class Outer(Part):
    folds: int
    people: int
    models: dict[str, Accuracies] = {}


class Pareto(Part):
    cost: str
    trials: list[int]


class Score(Part):
    rank1: float
    objective: float | None = None

    @property
    def value(self) -> float:
        return self.rank1 if self.objective is None else self.objective


class Validation(Part):
    folds: list[list[str]]
    probes: int
    models: dict[str, Score]


class Exported(Part):
    name: str = "untrained"
    held_out_rank1: dict[str, float] = {}
    forgetful: list[str] = []
    test: Accuracy | None = None
    """Its mean rank-1. The first release's results have it only among the others'."""
    variant: str | None = None
    seed: int | None = None


class Best(Part):
    number: int | None = None
    params: Values = {}
    epoch: int | None = None
    score: float = 0


class TrialRow(Part):
    number: int
    state: str
    params: Values
    score: float | None
    best_epoch: int | None
    epochs: int
    network_epochs: int = 0
    cost: float | None = None
    seconds: float | None
    error: str | None
    mlflow_run_id: str | None


class Seed(Part):
    seed: int
    state: str
    error: str | None = None
    trial: int | None = None
    params: Values = {}


class OverSeeds(Part):
    mean: float
    deviation: float | None


class Variant(Part):
    test: Accuracies | None
    against_baseline: BaselineDifference | None
    changes: Values = {}
    failed: int = 0
    validation_rank1: float | None = None
    figures: dict[str, OverSeeds] = {}
    seeds: list[Seed] = []


class SetAccuracy(Accuracy):
    against_all: Difference


class PoseSet(Part):
    size: int
    cost: float
    text: str
    poses: list[dict[str, Any]] = []


class ScoredSet(PoseSet):
    rank1: float
    worst_yaw_rank1: float | None
    exact: bool = True


class FrontierSet(ScoredSet):
    held_out: SetAccuracy


class FixedSet(FrontierSet):
    test: SetAccuracy


class EstimatedSet(FrontierSet):
    people: int
    people_needed: int | None


class Stability(Part):
    resamples: int
    sets_compared: int
    best_again: float
    within_tolerance_of_best: float
    poses: list[dict[str, float | None]]


class Equivalents(Part):
    count: int
    of: int
    sets: list[str]


class ChosenSet(ScoredSet):
    test: SetAccuracy
    confirmed: bool
    tested_sets: list[PoseSet]
    stability: Stability
    equivalent: Equivalents


class EqualPhotos(Part):
    set: str
    photos_a_person: float
    from_the_set: Accuracy
    from_all_poses: Accuracy
    difference: Difference


class Counts(Part):
    people: int
    faces: int = 0
    how: str = ""


class Gallery(Part):
    """What `posetune poses` finds."""

    conclusion: str = ""
    settings: Values
    gallery: Counts
    probes: Counts
    tested: Counts
    frontier: list[FrontierSet]
    all_poses: FixedSet
    paper: FixedSet | None
    choice: ChosenSet | None
    estimate: EstimatedSet | None = None
    equal_photos: list[EqualPhotos]
    maps: Values
    left_out: dict[str, int] = {}


class TrainingSet(Part):
    number: int
    score: float
    poses: str
    size: int
    mirror: bool


class Training(Part):
    front: list[TrainingSet]
    folds: list[list[str]]


class ExperimentRow(Part):
    label: str
    gallery_yaws: int | None
    cells: list[Accuracy | None]
    mean: Accuracy | None
    against_first: Difference | None


class Experiment(Part):
    title: str
    columns: list[str]
    rows: list[ExperimentRow]


class Source(Part):
    name: str
    faces: int
    people: int
    synthetic: bool
    digest: str


class Results(Part):
    """Of any study. `compare` and `poses` fill in only the parts that they find."""

    conclusion: str = ""
    recommendation: str | None = None
    format: int | None = None
    kind: str = ""
    name: str = ""
    synthetic: bool
    model: Exported = Exported()
    best: Best = Best()
    objective: str = "rank1"
    """What `best.score`, the trials' scores and `search_gain` measure."""
    search_gain: SearchGain | None = None
    pareto: Pareto | None = None
    outer: Outer | None = None
    test: Tested = Tested()
    sharp: Tested | None = None
    """The same test with the probes as they are, where they are otherwise downsampled."""
    captures: str | None = None
    protocols: dict[str, dict[str, Values]] = {}
    """By model, then by table."""
    validation: Validation | None = None
    importance: dict[str, float] = {}
    baseline: str | None = None
    variants: dict[str, Variant] = {}
    untrained: Accuracies | None = None
    gallery: Gallery | None = None
    gallery_with_mirrors: Gallery | None = None
    tables: list[Experiment] = []
    training: Training | None = None
    data: list[Source] = []
    audit: Values = {}
    recognisers: list[Values] = []
    space: dict[str, Values] = {}
    settings: Values = {}
    versions: dict[str, str] = {}
    mlflow_run_id: str | None = None
    trials: list[TrialRow] = []
    stages: dict[str, int] = {}

    @classmethod
    def of_gallery(cls, found: Values) -> Self:
        """From what `posetune.poses` gives."""
        own = {key: found[key] for key in ("conclusion", "synthetic")}
        return cls.model_validate(own | {"name": "Gallery poses", "gallery": found})

    def setting(self, key: str, default: Any = None) -> Any:
        """As the exported model has it: a variant or a trial may differ from the study."""
        variant = self.variants.get(self.model.variant or "")
        changes = variant.changes if variant else {}
        return (self.settings | changes | self.best.params).get(key, default)

    @property
    def exported_accuracy(self) -> Accuracy | None:
        """Of a pose study that trains nothing, it is that of the poses to photograph."""
        variant = self.variants.get(self.model.variant or "")
        own = self.test.models.get(self.model.name) or (variant.test if variant else None)
        if self.model.test or own:
            return self.model.test or (own.mean if own else None)
        return (self.gallery.choice or self.gallery.all_poses).test if self.gallery else None

    @property
    def backbone(self) -> BackboneSettings:
        section = "recogniser" if "recogniser.backbone" in self.settings else "embedding"
        known = {key: self.setting(f"{section}.{key}") for key in ("backbone", "pretrained")}
        given: Any = {key: value for key, value in known.items() if value is not None}
        return BackboneSettings.model_construct(**given)

    @property
    def adapts(self) -> bool:
        return "adaptation.blend" in self.settings

    def scores(self, state: str) -> list[tuple[TrialRow, float]]:
        return [(t, t.score) for t in self.trials if t.state == state and t.score is not None]
