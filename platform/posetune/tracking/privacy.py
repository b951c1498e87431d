"""Takes the photos' paths, which often hold people's names, out of what MLflow gets."""

import re
from typing import Any

from posetune.report.outputs import without_sources
from posetune.report.schema import Results

_NAMES_A_FILE = re.compile(r"[/\\]|\.(jpe?g|jp2|png|bmp|gif|tiff?|webp|p[bgp]m|hei[cf])\b", re.I)
_KIND = re.compile(r"\w+(Error|Exception)(?=:)")


def shareable_error(error: str | None) -> str | None:
    """Nothing says where a path in a message ends, so none of such a message is kept."""
    if not (error and _NAMES_A_FILE.search(error)):
        return error
    kind = _KIND.match(error)
    return f"{kind[0] if kind else 'Error'}: its message names a file. See the study's folder."


def shareable(results: Results) -> Results:
    audit = without_sources(results.audit)
    return Results.model_validate(_without_paths(results.as_json()) | {"audit": audit})


def _without_paths(value: Any, key: str = "") -> Any:
    match value:
        case dict():
            return {name: _without_paths(item, name) for name, item in value.items()}
        case list():
            return list(map(_without_paths, value))
        case str() if key == "error":
            return shareable_error(value)
    return value
