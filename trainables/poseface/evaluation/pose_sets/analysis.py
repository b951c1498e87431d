"""All that posetune says about a gallery's pose sets, as JSON."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from poseface.errors import InputError
from poseface.evaluation.pose_sets.candidates import Candidates
from poseface.evaluation.pose_sets.choice import NOBODY, TEST, Choices, Chooser, deal
from poseface.evaluation.pose_sets.counting import Members, keys_of
from poseface.evaluation.pose_sets.gallery import (
    Faces,
    Mask,
    best_matches,
    hits_among,
    sampled,
    unbinned,
)
from poseface.evaluation.pose_sets.maps import pose_maps
from poseface.evaluation.pose_sets.settings import PoseSettings
from poseface.evaluation.pose_sets.stability import stability
from poseface.evaluation.power import people_to_confirm
from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE, Probes

_RIVALS = 200
_EQUIVALENTS_NAMED = 20
_THINNING_DRAWS = 3


def analyse(
    gallery: Faces,
    probes: Faces,
    candidates: Candidates,
    settings: PoseSettings,
    mirrors: bool,
    test: Collection[int] = (),
    seed: int = 0,
) -> dict[str, Any]:
    """The choice is confirmed on the `test` people. With none, everyone is left out in turn."""
    return _Analysis(gallery, probes, candidates, settings, mirrors, test, seed).results()


class _Analysis:
    def __init__(
        self,
        gallery: Faces,
        probes: Faces,
        candidates: Candidates,
        settings: PoseSettings,
        mirrors: bool,
        test: Collection[int],
        seed: int,
    ) -> None:
        self._gallery, self._probes, self._candidates = gallery, probes, candidates
        self._settings, self._mirrors, self._seed = settings, mirrors, seed
        own, numbers = gallery.angles.poses(settings.by == "yaw")
        self._pose = np.array([*map(candidates.poses.index, own), -1])[numbers]
        self._keys = keys_of(
            *best_matches(gallery, self._pose, len(candidates.poses), probes, mirrors)
        )
        self._bins = probes.angles.poses(by_yaw=True)[1] + 1
        if settings.objective == "worst" and not self._bins.any():
            raise InputError("No probe has a yaw_deg, so there is no worst yaw to improve.")
        self._worst = self._bins if settings.objective == "worst" else None
        self._enrolled = gallery.people_met_by(probes)

        self._group = deal(probes.person, test)
        self._unseen = frozenset({TEST} if np.isin(probes.person, list(test)).any() else ())
        self._chooser = Chooser(
            self._keys, candidates, probes.person, self._group, self._worst, self._unseen
        )
        self._judges = sorted(self._unseen) or self._chooser.groups
        self._all_hits = self._chooser.hits(candidates.everything)

    def results(self) -> dict[str, Any]:
        chooser, candidates = self._chooser, self._candidates
        tested = len(np.unique(self._probes.person[chooser.rows(self._judges)]))
        enough = tested >= FEWEST_TEST_PEOPLE
        level = chooser.smallest(self._unseen, self._settings.tolerance) if enough else None
        chosen = None if level is None else chooser.best(self._unseen, level)
        choices = {} if level is None else self._confirming(level)
        papers = candidates.papers
        return {
            "settings": self._settings.model_dump(mode="json") | {"mirrors": self._mirrors},
            "gallery": {"faces": int((self._pose >= 0).sum()), "people": self._enrolled},
            "probes": {"faces": len(self._probes), "people": len(np.unique(self._probes.person))},
            "tested": {"people": tested, "how": "test people" if self._unseen else "in turn"},
            "frontier": list(map(self._step, chooser.levels(NOBODY))),
            "all_poses": self._fixed(candidates.everything),
            "paper": papers and self._fixed(papers),
            "choice": None if level is None else self._choice(level, choices),
            "estimate": self._estimate(level) if enough else None,
            "equal_photos": self._equal_photos(choices),
            "maps": pose_maps(self._keys, candidates, self._probes, self._enrolled, chosen),
        }

    def _estimate(self, confirmed: int | None) -> dict[str, Any] | None:
        """The smallest set that seems to do, if it is smaller than any that is shown to."""
        chooser, tolerance, out = self._chooser, self._settings.tolerance, self._unseen
        level = chooser.smallest(out, tolerance, end="gain")
        if level is None or (confirmed is not None and level >= confirmed):
            return None
        if (members := chooser.best(out, level)) == self._candidates.everything:
            return None
        held_out = self._judged(choices := chooser.in_turn(out, level))
        people = len(np.unique(self._probes.person[chooser.rows(choices)]))
        needed = people_to_confirm(held_out["against_all"], people, held_out["probes"], tolerance)
        return self._set(members) | {
            "held_out": held_out,
            "people": people,
            "people_needed": needed,
        }

    def _step(self, level: int) -> dict[str, Any]:
        members = self._chooser.best(NOBODY, level)
        held_out = self._judged(self._chooser.in_turn(NOBODY, level))
        return self._set(members) | {"exact": self._chooser.is_exact(level), "held_out": held_out}

    def _fixed(self, members: Members) -> dict[str, Any]:
        """Nobody chose it, so no figure of it is flattered."""
        return self._set(members) | {
            "held_out": self._judged(dict.fromkeys(self._chooser.groups, members)),
            "test": self._judged(dict.fromkeys(self._judges, members)),
        }

    def _set(self, members: Members) -> dict[str, Any]:
        hits, bins = self._chooser.hits(members), self._bins
        rates = [hits[bins == number].mean() for number in range(1, bins.max() + 1)]
        return self._candidates.described(members) | {
            "rank1": float(hits.mean()),
            "worst_yaw_rank1": float(min(rates)) if rates else None,
        }

    def _confirming(self, level: int) -> Choices:
        """Without test people, the whole choice is made again without each group, size and all."""
        if self._unseen:
            return {TEST: self._chooser.best(self._unseen, level)}
        choices = {}
        for group in self._judges:
            own = self._chooser.smallest(out := frozenset({group}), self._settings.tolerance)
            everything = self._candidates.everything
            choices[group] = everything if own is None else self._chooser.best(out, own)
        return choices

    def _choice(self, level: int, choices: Choices) -> dict[str, Any]:
        chooser, tolerance = self._chooser, self._settings.tolerance
        members, seen = chooser.best(self._unseen, level), ~chooser.rows(self._unseen)
        rivals = [members, *(r for r in chooser.rivals(level, _RIVALS) if r != members)]
        hits = np.array([chooser.hits(rival)[seen] for rival in rivals])
        probes = self._among(seen)
        gaps = (probes.difference(own, hits[0], tolerance) for own in hits[1:])
        alike = [
            self._candidates.text(rival)
            for rival, gap in zip(rivals[1:], gaps, strict=True)
            if -tolerance <= gap["low"] and gap["high"] <= tolerance
        ]
        bins = None if self._worst is None else self._worst[seen]
        test = self._judged(choices)
        return self._set(members) | {
            "exact": chooser.is_exact(level),
            "test": test,
            "confirmed": test["against_all"]["low"] >= -tolerance,
            "tested_sets": [self._candidates.described(each) for each in choices.values()],
            "stability": stability(
                rivals, hits, probes.person, bins, self._candidates, tolerance, self._seed
            ),
            "equivalent": {
                "count": len(alike),
                "of": len(rivals) - 1,
                "sets": alike[:_EQUIVALENTS_NAMED],
            },
        }

    def _judged(self, choices: Choices) -> dict[str, Any]:
        rows, hits = self._chooser.rows(choices), self._chooser.held_out_hits(choices)
        probes = self._among(rows)
        loss = probes.difference(hits, self._all_hits[rows], self._settings.tolerance)
        return {**probes.accuracy(hits), "against_all": loss}

    def _equal_photos(self, choices: Choices) -> list[dict[str, Any]]:
        """More poses are also more photos. Here all poses get no more photos than a small set."""
        chooser, candidates = self._chooser, self._candidates
        cheapest = chooser.levels(self._unseen)[0]
        sets = {
            "smallest": {g: chooser.best(frozenset({g}), cheapest) for g in self._judges},
            "paper": candidates.papers and dict.fromkeys(self._judges, candidates.papers),
            "choice": set(choices.values()) != {candidates.everything} and choices,
        }
        return [{"set": name} | self._against_thinned(own) for name, own in sets.items() if own]

    def _against_thinned(self, choices: Choices) -> dict[str, Any]:
        person, random = self._gallery.person, np.random.default_rng(self._seed)
        thinned, photos = np.zeros(len(self._probes)), []
        for group, members in choices.items():
            own = np.bincount(person, np.isin(self._pose, members))
            photos.append(own[np.unique(person)].mean())
            rows = self._group == group
            probes = self._probes[rows]
            for _ in range(_THINNING_DRAWS):
                enrolled = sampled(person, self._pose >= 0, own[person], random)
                thinned[rows] += hits_among(self._gallery, enrolled, probes, self._mirrors)
        rows, hits = self._chooser.rows(choices), self._chooser.held_out_hits(choices)
        spread, judges = thinned[rows] / _THINNING_DRAWS, self._among(rows)
        return {
            "size": _mean([len(members) for members in choices.values()]),
            "photos_a_person": _mean(photos),
            "from_the_set": judges.accuracy(hits),
            "from_all_poses": judges.accuracy(spread),
            "difference": judges.difference(hits, spread, self._settings.tolerance),
        }

    def _among(self, rows: Mask) -> Probes:
        return unbinned(self._probes.person[rows], self._enrolled)


def _mean(values: Sequence[float]) -> float:
    return round(float(np.mean(values)), 1)
