"""Renders any report: one HTML file, with no script and nothing to fetch."""

from base64 import b64encode
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from poseface.data.audit.coverage import pose_grid
from posetune.report.conclusion import MODEL_TITLES, audit_summary, gain, interval, short_key
from posetune.study.space import show


def study_values(results: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **results,
        "titles": MODEL_TITLES,
        "pose_grid": pose_grid(results["audit"]["poses"]),
        "states": Counter(trial["state"] for trial in results["trials"]),
    }


def figure_files(figures: Mapping[str, bytes], folder: str = "figures") -> dict[str, bytes]:
    return {f"{folder}/{name}.svg": svg for name, svg in figures.items()}


def render(template: str, values: Mapping[str, Any], figures: Mapping[str, bytes]) -> bytes:
    inlined = {n: f"data:image/svg+xml;base64,{b64encode(s).decode()}" for n, s in figures.items()}
    page = _environment().get_template(f"{template}.html.jinja")
    return page.render(values, figures=inlined).encode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("posetune.report"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {
        "interval": interval,
        "gain": gain,
        "show": show,
        "short_key": short_key,
        "audit_summary": audit_summary,
    }
    return environment
