"""Makes a study of each variant that an ablation's file describes."""

from copy import deepcopy
from typing import Any

from poseface.errors import InputError, suggest
from poseface.methods.settings import NONE
from poseface.settings import Settings
from posetune.study.ablation.schema import Ablation, AblationSettings
from posetune.study.checking import checked, kind_of, refuse_unknown_keys, validate
from posetune.study.yaml_text import set_key


class _AblationFile(Settings):
    ablation: AblationSettings = AblationSettings.model_construct()


def read_ablation(written: dict[str, Any]) -> Ablation:
    section = {"ablation": written.pop("ablation")}
    refuse_unknown_keys(section, _AblationFile, _AblationFile)
    settings = validate(section, _AblationFile).ablation
    base, variants = checked(deepcopy(written)), {}
    for name, overrides in settings.design().items():
        try:
            variants[name] = checked(_varied(deepcopy(written), overrides))
        except InputError as error:
            raise InputError(f"In the variant {name}: {error}") from None
    if (baseline := settings.baseline or next(iter(variants))) not in variants:
        raise InputError(f"ablation.baseline names no variant. {suggest(baseline, variants)}")
    return Ablation(base.settings, base.space, variants, settings.seeds, baseline)


def _varied(written: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """A section that a variant writes adds to the study's. `none` leaves its stage out."""
    kind = kind_of(written)
    for key, value in overrides.items():
        if (section := key.partition(".")[0]) not in kind.SEARCHABLE:
            raise InputError(
                f"{key} cannot be changed. Variants share their data, seeds, protocol and budget, "
                f"and differ only in {', '.join(kind.SEARCHABLE)}."
            )
        if written.get(section) == NONE != value:
            written[section] = {}
        if key != section:
            set_key(written, key, deepcopy(value))
        elif isinstance(value, dict):
            for name, each in value.items():
                set_key(written, f"{section}.{name}", deepcopy(each))
        elif (section, value) == ("synthesis", NONE):
            # Its fixed settings stay: views may still be needed as the only probes.
            own = written[section] if isinstance(written.get(section), dict) else {}
            fixed = {name: each for name, each in own.items() if not isinstance(each, dict)}
            written[section] = fixed | {"share": 0}
        else:
            written[section] = value
    return written
