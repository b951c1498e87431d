"""One line of what `posetune check` found."""

from typing import TypedDict


class Finding(TypedDict):
    check: str
    ok: bool
    fault: str | None
    fix: str | None


def finding(check: str, fault: str | None, fix: str) -> Finding:
    return Finding(check=check, ok=not fault, fault=fault or None, fix=fix if fault else None)
