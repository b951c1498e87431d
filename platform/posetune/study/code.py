"""Hashes the code that a stage depends on, without importing it."""

import ast
import hashlib
import site
import sys
from functools import cache
from pathlib import Path

import poseface
from poseface.errors import InputError
from poseface.plugins import is_plugin

_ROOT = Path(poseface.__file__).parent.parent
_CANNOT_CHANGE_A_RESULT = {"poseface.errors", "poseface.location"}


def code_hash(module: str, root: Path = _ROOT) -> str:
    """A hash of this module and all that it imports from under `root`, directly or not.

    A text of the form `module:name`, as in a registry, counts as an import. Among installed
    libraries, only its own package counts. Comments, docstrings and layout do not.
    """
    installed = str(root) in (*site.getsitepackages(), site.getusersitepackages())
    only = f"{module.partition('.')[0]}." if installed or module.startswith("poseface.") else ""
    found: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in found and name not in _CANNOT_CHANGE_A_RESULT:
            found[name], imports = _read(name, root)
            waiting += [each for each in imports if each.startswith(only)]
    return hashlib.sha256("".join(found[name] for name in sorted(found)).encode()).hexdigest()


def plugin_hash(name: str) -> str:
    """Of a user's `module:name`, wherever on Python's path it is."""
    module = name.partition(":")[0]
    for folder in sys.path:
        if _file(module, Path(folder)):
            try:
                return code_hash(module, Path(folder).absolute())
            except SyntaxError as error:
                raise InputError(f"{name} is not valid Python: {error}") from None
    raise InputError(f"{name}: there is no module {module} in the working folder or on the path.")


def _file(module: str, root: Path) -> Path | None:
    stem = root.joinpath(*module.split("."))
    return next(filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")), None)


def _read(module: str, root: Path) -> tuple[str, list[str]]:
    """A module's bare code and the names that it imports. Nothing, if it is not under `root`."""
    if not (file := _file(module, root)):
        return "", []
    return _parsed(file, file.parent.relative_to(root).parts)


@cache
def _parsed(file: Path, package: tuple[str, ...]) -> tuple[str, list[str]]:
    """Once a process, as Python imports it once."""
    tree = ast.parse(file.read_bytes(), file.name)
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [each for each in node.body if not _is_docstring(each)]
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else ()
            source = [*above, *filter(None, [node.module])]
            imports += [".".join([*source, alias.name]) for alias in node.names]
            imports += [".".join(source)] if source else []
        elif isinstance(node, ast.Constant) and is_plugin(name := str(node.value)):
            imports.append(name.partition(":")[0])
    return ast.unparse(tree), imports


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
