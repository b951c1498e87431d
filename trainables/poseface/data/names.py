"""People's names, which different sources spell differently."""

import re
import unicodedata

import pyarrow as pa

from poseface.errors import InputError


def plain(name: str) -> str:
    """Jo_Doe is jo doe, and macOS and Windows spell an accented name differently."""
    folded = unicodedata.normalize("NFKD", name).casefold()
    return " ".join(re.sub("[_-]", " ", folded).split())


def require_one_spelling(labels: pa.Table, where: str) -> None:
    """A person under two names would be scored as their own impostor."""
    first: dict[str, str] = {}
    for name in labels["identity"].unique().to_pylist():
        if (other := first.setdefault(plain(name), name)) != name:
            raise InputError(
                f"{where}: are {other!r} and {name!r} one person? Spell them alike, or tell them "
                "further apart."
            )
