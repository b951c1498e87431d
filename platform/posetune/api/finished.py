"""A stored study, as Python objects."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from poseface.errors import InputError, suggest
from posetune.api.locations import DEFAULT_STORAGE, Place, study_folder

if TYPE_CHECKING:
    import optuna
    import pyarrow as pa

    from poseface.location import Location
    from posetune.study.trial import Trial


@dataclass(frozen=True, repr=False)
class UnfinishedStudy:
    """What `load` gives for a study that has no results yet. Each call reads its trials afresh."""

    _folder: "Location"

    @property
    def name(self) -> str:
        return self._folder.name

    @property
    def folder(self) -> str:
        return str(self._folder)

    @property
    def results(self) -> dict[str, Any]:
        """The content of `results.json`."""
        from posetune.report.outputs import read_results

        return read_results(self._folder)

    @property
    def conclusion(self) -> str:
        return str(self.results["conclusion"])

    @property
    def trials(self) -> "pa.Table":
        """A row a trial, and a column for each searched setting."""
        from posetune.report.files import trials_table
        from posetune.report.outputs import trial_row

        return trials_table([trial_row(trial, None) for trial in self._records()])

    def optuna(self, variant: str | None = None, seed: int | None = None) -> "optuna.Study":
        """The search. An ablation has one for each variant and seed; the first seed by default."""
        from posetune.study.plan import own_trials
        from posetune.study.search.replay import replay

        trials = self._records()
        if variants := {trial.params["variant"] for trial in trials if "variant" in trial.params}:
            if variant not in variants:
                raise InputError(f"Name a variant. {suggest(variant or '', variants)}")
            seed = min(trial.params["seed"] for trial in trials) if seed is None else seed
            trials = own_trials((str(variant), seed), trials)
        elif (variant, seed) != (None, None):
            raise InputError(f"{self.name} is no ablation, so it takes no variant or seed.")
        if not trials:
            raise InputError(
                f"{self.name} has no trials{f' with the seed {seed}' * bool(variant)}."
            )
        return replay(self.name, trials, self._space(variant))

    def _records(self) -> list["Trial"]:
        from posetune.store.studies import read_trials

        return read_trials(self._folder)

    def _space(self, variant: str | None) -> dict[str, Any]:
        from posetune.study.file import read_study
        from posetune.study.saved import STUDY_FILE

        if not (file := self._folder / STUDY_FILE).exists():
            return {}
        study: Any = read_study(file.read_bytes(), str(file))
        return dict((study.variants[variant] if variant else study).space)

    def __repr__(self) -> str:
        return f"{self.name}: an unfinished study, with {len(self.trials)} trials so far"


@dataclass(frozen=True, repr=False)
class FinishedStudy(UnfinishedStudy):
    """What `run` and `load` give. It is a path too, as in `evaluate(faces, study)`."""

    _results: dict[str, Any]

    @property
    def results(self) -> dict[str, Any]:
        """The content of `results.json`."""
        return self._results

    @property
    def name(self) -> str:
        return str(self.results["name"])

    @property
    def report(self) -> str:
        return f"{self.folder}/report.html"

    @property
    def model(self) -> str:
        return f"{self.folder}/model.onnx"

    @property
    def trials(self) -> "pa.Table":
        """A row a trial, and a column for each searched setting. It follows an extension."""
        import pyarrow.parquet as pq

        from posetune.store.activity import is_running

        if is_running(self._folder):
            return super().trials
        return pq.read_table((self._folder / "trials.parquet").open())

    def _records(self) -> list["Trial"]:
        from posetune.store.activity import is_running

        if is_running(self._folder):
            return super()._records()
        # A study whose extension was cut short has more records than results.
        numbers = {trial["number"] for trial in self.results["trials"]}
        trials = [trial for trial in super()._records() if trial.number in numbers]
        if lost := numbers - {trial.number for trial in trials if trial.state != "running"}:
            raise InputError(f"{self.name} has lost trial {min(lost)}. Run the study again.")
        return trials

    def _space(self, variant: str | None) -> dict[str, Any]:
        from posetune.study.space import Distribution

        space = (self.results["variants"][variant] if variant else self.results).get("space", {})
        return {
            key: Distribution(kind, tuple(values))
            for key, written in space.items()
            for kind, values in written.items()
        }

    def __fspath__(self) -> str:
        return self.folder

    def __repr__(self) -> str:
        title = f"{self.name}: a finished study of {len(self.results['trials'])} trials"
        return f"{title}\n{textwrap.fill(self.conclusion, 100)}\nReport: {self.report}"


def load(study: Place, *, storage: Place = DEFAULT_STORAGE) -> FinishedStudy | UnfinishedStudy:
    """Open a study, by its name in `storage` or by its folder. Nothing is run."""
    from posetune.report.outputs import RESULTS, read_results

    folder = study_folder(study, storage)
    if (
        not folder.is_file()
        and (folder / "study.json").exists()
        and not (folder / RESULTS).exists()
    ):
        return UnfinishedStudy(folder)
    return FinishedStudy(folder, read_results(folder))
