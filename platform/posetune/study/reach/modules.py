"""Finds a module without importing it, and divides it into definitions."""

import ast
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from posetune.study.reach.reading import Reading, never_runs

_BY_VERSION = {
    **{name: [name] for name in ("numba", "numpy", "scipy", "timm", "torch", "torchvision")},
    "cv2": ["opencv-python-headless", "opencv-python"],
    "onnxruntime": ["onnxruntime", "onnxruntime-gpu"],
    "sklearn": ["scikit-learn"],
}
_IGNORED = {
    *sys.stdlib_module_names,
    *("boto3", "botocore", "filelock", "fsspec", "google", "huggingface_hub", "jinja2", "joblib"),
    *("matplotlib", "mlflow", "onnx", "onnxscript", "optuna", "PIL", "posetune", "pyarrow"),
    *("pydantic", "pydantic_core", "ray", "rich", "ruamel", "s3fs", "safetensors"),
    *("threadpoolctl", "typer", "typing_extensions", "poseface.errors", "poseface.location"),
}
_MOST_FILES_FOLLOWED = 300

_parse = lru_cache(1024)(ast.parse)


@dataclass(eq=False)
class Part:
    """Some code that counts or does not, as one."""

    module: Module
    name: str
    node: ast.AST
    counts: bool = True
    """If not, it only leads to other code."""

    @cached_property
    def reading(self) -> Reading:
        return Reading(self.node, self.module.package, self.module.is_own)


class Module:
    """One with a `fingerprint` is not followed, and one with an empty fingerprint is ignored."""

    def __init__(
        self,
        name: str,
        file: Path | None = None,
        folders: Iterable[Path] = (),
        fingerprint: str | None = None,
    ) -> None:
        self.name, self.label, self.folders = name, name, list(folders)
        self.package = name if self.folders else name.rpartition(".")[0]
        self.is_own = name.partition(".")[0] == "poseface"
        self.is_library = name in _BY_VERSION
        self.fingerprint = fingerprint
        self.definitions: dict[str, list[Part]] = defaultdict(list)
        self.imports: list[Part] = []
        self.registered: list[Part] = []
        self._effects: list[ast.stmt] = []
        if file and file.suffix != ".py":
            self.fingerprint = short_hash([file.read_bytes()])
        elif file:
            self.label = name.replace(".", "/") + ("/__init__.py" if self.folders else ".py")
            for statement in _parse(file.read_bytes(), self.label).body:
                self._add(statement)
        self.effects = Part(self, "", ast.Module(self._effects, []), bool(self._effects))
        for bound in (*self.effects.reading.binds, *self.effects.reading.aliases):
            self.definitions[bound].append(self.effects)

    @cached_property
    def children(self) -> dict[str, list[Path]]:
        """What its folders hold, by name. A listing keeps the case of names on every system."""
        found = defaultdict(list)
        for path in (path for folder in self.folders for path in _listing(folder)):
            found[path.name.partition(".")[0]].append(path)
        return found

    def _add(self, node: ast.stmt, counts: bool = True) -> None:
        match node:
            case ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                pass
            case ast.If(test, body, otherwise) if never_runs(test):
                for each in body:
                    if self.is_own and isinstance(each, ast.Import | ast.ImportFrom):
                        self._add(each, counts=False)
                for each in otherwise:
                    self._add(each)
            case ast.Import(aliases) | ast.ImportFrom(_, aliases) if aliases[0].name != "*":
                for alias in aliases:
                    name = alias.asname or alias.name.partition(".")[0]
                    alone = copy(node)
                    alone.names = [alias]
                    self.imports.append(part := Part(self, name, alone, counts))
                    self.definitions[name].append(part)
            case _ if names := defined_by(node):
                part = Part(self, names[0], node)
                for name in names:
                    self.definitions[name].append(part)
                if getattr(node, "decorator_list", None) and not self.is_own:
                    self.registered.append(part)
            case _:
                self._effects.append(node)


def defined_by(node: ast.AST) -> list[str]:
    """Nothing, unless it is a definition or an assignment to plain names."""
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.Name(name) | ast.AnnAssign(ast.Name(name)):
            return [name]
        case ast.Assign(targets) | ast.Tuple(targets) if all(names := [*map(defined_by, targets)]):
            return [name for each in names for name in each]
    return []


@cache
def find(name: str) -> Module | None:
    """Anything within a module that is not followed is that module."""
    above, _, last = name.rpartition(".")
    if name in _IGNORED:
        return Module(name, fingerprint="")
    if not above:
        return _top_level(name)
    if not (parent := find(above)) or parent.fingerprint is not None:
        return parent
    paths = parent.children.get(last, [])
    folders = [path for path in paths if path.name == last and path.is_dir()]
    for folder in folders:
        if file := _file_of("__init__", _listing(folder)):
            return Module(name, file, [folder])
    if file := _file_of(last, paths):
        return Module(name, file)
    return Module(name, folders=folders) if folders else None


def short_hash(pieces: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in pieces)).hexdigest()[:16]


def _top_level(name: str) -> Module | None:
    try:
        spec = find_spec(name)
    except ImportError, ValueError:
        return None
    if not spec:
        return None
    if name in _BY_VERSION:
        return Module(name, fingerprint=".".join(_version(name).split(".")[:2]))
    folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
    installed = [f for f in folders if f.parent.name in ("site-packages", "dist-packages")]
    if name != "poseface" and len(installed) == len(folders):
        files = sorted(
            (file.relative_to(folder).as_posix(), file)
            for folder in folders
            for file in folder.rglob("*")
            if file.is_file() and "__pycache__" not in file.parts
        )
        if len(files) > _MOST_FILES_FOLLOWED:
            contents = (label.encode() + file.read_bytes() for label, file in files)
            return Module(name, fingerprint=short_hash(contents))
    file = Path(spec.origin or "")
    return Module(name, file if file.is_file() else None, folders)


def _version(library: str) -> str:
    """Asking which distribution provides a package is slow, so the usual ones are tried first."""
    for distribution in _BY_VERSION[library]:
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(distribution)
    providers = metadata.packages_distributions().get(library)
    return metadata.version(providers[0]) if providers else "unknown"


def _listing(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _file_of(stem: str, paths: list[Path]) -> Path | None:
    named = [path for path in paths if path.name.startswith(f"{stem}.")]
    compiled = (path for path in named if path.suffix in (".so", ".pyd"))
    return next(compiled, None) or next((p for p in named if p.name == f"{stem}.py"), None)
