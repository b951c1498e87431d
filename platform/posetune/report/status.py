"""What `status` prints: how far a study is, what happened to it, and how to go on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from poseface.evaluation.objectives import title
from posetune.report.conclusion import counted, short_key
from posetune.report.text import assignments, on_one_line

_LATEST_TRIALS = 10
_HAPPENED = {
    "interrupted": "It was stopped by Ctrl-C or SIGTERM, as from `ray job stop` or an eviction.",
    "vanished": (
        "Its driver process ended without reporting an error. It may have run out of memory, been "
        "killed, or lost its machine or its storage. The job's or the system's log will say."
    ),
}


def status_text(study: Mapping[str, Any]) -> str:
    trials, stages, best = study["trials"], study["stages"], study["best"]
    ended = trials["complete"] + trials["pruned"] + trials["failed"]
    begun = [stage for stage in stages if stage["epoch"] and not stage["stored"]]
    synthetic = ", synthetic" if study["synthetic"] else ""
    lines = [
        f"{study['name']}: {study['state']}, last heard from at {study['last_heard']}",
        study["error"] or _HAPPENED.get(study["state"]),
        study["host"] and f"Started: on {study['host']}, in {study['working_folder']}",
        f"Stages: {sum(stage['stored'] for stage in stages)} of {len(stages)} stored",
        *(f"  {stage['title']}: epoch {stage['epoch']} of {stage['epochs']}" for stage in begun),
        *(f"  {error}" for error in study["diverged"]),
        trials["budget"]
        and "Trials: {} of {budget}; {pruned} pruned, {failed} failed".format(ended, **trials),
        study["first_failure"] and f"First failure: {study['first_failure']}",
        best
        and f"{_best(study)}, validation {title(study['objective'])} "
        f"{best['score']:.3f} (optimistic{synthetic})",
        *(_trials(study["trial_list"]) if study["state"] != "finished" else ()),
        *_next_step(study),
    ]
    return "\n  ".join(filter(None, lines))


def _trials(trials: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """The latest, and any others that are running."""
    for trial in trials:
        if trial["state"] == "running" or trial["number"] >= len(trials) - _LATEST_TRIALS:
            score = "" if trial["score"] is None else f", score {trial['score']:.3f}"
            params = {short_key(key): value for key, value in trial["params"].items()}
            yield (
                f"  trial {trial['number']}: {trial['state']}, {counted(trial['epochs'], 'epoch')}"
                f"{score}  {on_one_line(assignments(params, 3))}"
            ).rstrip()


def _best(study: Mapping[str, Any]) -> str:
    best, title = study["best"], "Best" if study["state"] == "finished" else "Highest so far"
    named = best["params"]["poses"] if best["number"] is None else f"trial {best['number']}"
    return f"{title}: {named}"


def _next_step(study: Mapping[str, Any]) -> list[str]:
    state, trials = study["state"], study["trials"]
    if state == "running":
        return []
    if state == "finished":
        return [f"Report: {study['folder']}/report.html"]
    if state != "failed":
        advice = "What is stored is kept. To go on,"
    elif trials["failed"] == trials["budget"] > 0:
        advice = "Failed trials are not run again. Mend the cause, add name=NEW, and"
    elif study["diverged"]:
        advice = "Diverged training would diverge again. Lower its rate, add name=NEW, and"
    else:
        advice = "What is stored is kept. Once the cause is gone,"
    can_finish = bool(trials["complete"]) and "variant" not in study["trial_list"][0]["params"]
    if not study["command"]:
        return [f"{advice} run it again."]
    return [
        f"{advice} run this from that folder, or submit its job again:",
        f"  {study['command']}",
        *[f"Or end it with the trials that it has: posetune finish {study['name']}"] * can_finish,
    ]
