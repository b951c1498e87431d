"""A finished study, as Python objects."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from poseface.errors import InputError, suggest
from posetune.api.locations import DEFAULT_STORAGE, Place, study_folder

if TYPE_CHECKING:
    import optuna
    import pyarrow as pa

    from poseface.location import Location


@dataclass(frozen=True, repr=False)
class FinishedStudy:
    """What `run` and `load` give. It is a path too, as in `evaluate(faces, study)`."""

    _folder: "Location"
    results: dict[str, Any]
    """The content of `results.json`."""

    @property
    def name(self) -> str:
        return str(self.results["name"])

    @property
    def conclusion(self) -> str:
        return str(self.results["conclusion"])

    @property
    def folder(self) -> str:
        return str(self._folder)

    @property
    def report(self) -> str:
        return f"{self.folder}/report.html"

    @property
    def model(self) -> str:
        return f"{self.folder}/model.onnx"

    @property
    def trials(self) -> "pa.Table":
        """A row a trial, and a column for each searched setting."""
        import pyarrow.parquet as pq

        return pq.read_table((self._folder / "trials.parquet").open())

    def optuna(self, variant: str | None = None, seed: int | None = None) -> "optuna.Study":
        """The search. An ablation has one for each variant and seed; the first seed by default."""
        from posetune.store.studies import read_trials
        from posetune.study.plan import own_trials
        from posetune.study.replay import replay
        from posetune.study.space import Distribution

        # A study that is being extended has more records than results.
        numbers = {trial["number"] for trial in self.results["trials"]}
        trials = [trial for trial in read_trials(self._folder) if trial.number in numbers]
        if lost := numbers - {trial.number for trial in trials if trial.state != "running"}:
            raise InputError(f"{self.name} has lost trial {min(lost)}. Run the study again.")
        space = self.results["space"]
        if variants := self.results.get("variants"):
            if variant not in variants:
                raise InputError(f"Name a variant. {suggest(variant or '', variants)}")
            seed = self.results["settings"]["seed"] if seed is None else seed
            trials = own_trials((str(variant), seed), trials)
            space = variants[variant].get("space", {})
        elif (variant, seed) != (None, None):
            raise InputError(f"{self.name} is no ablation, so it takes no variant or seed.")
        if not trials:
            raise InputError(
                f"{self.name} has no trials{f' with the seed {seed}' * bool(variant)}."
            )
        ranges = {
            key: Distribution(kind, tuple(values))
            for key, written in space.items()
            for kind, values in written.items()
        }
        return replay(self.name, trials, ranges)

    def __fspath__(self) -> str:
        return self.folder

    def __repr__(self) -> str:
        title = f"{self.name}: a finished study of {len(self.results['trials'])} trials"
        return f"{title}\n{textwrap.fill(self.conclusion, 100)}\nReport: {self.report}"


def load(study: Place, *, storage: Place = DEFAULT_STORAGE) -> FinishedStudy:
    """Open a finished study, by its name in `storage` or by its folder. Nothing is run."""
    from posetune.report.outputs import read_results

    folder = study_folder(study, storage)
    return FinishedStudy(folder, read_results(folder))
