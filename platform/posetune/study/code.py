"""Hashes the code that a stage depends on, without importing it."""

import ast
import hashlib
from functools import cache
from pathlib import Path

import poseface

_ROOT = Path(poseface.__file__).parent.parent
_CANNOT_CHANGE_A_RESULT = {"poseface.errors", "poseface.location"}


def code_hash(module: str, root: Path = _ROOT) -> str:
    """A hash of this module and all that it imports from under `root`, directly or not.

    Comments, docstrings and layout do not count.
    """
    found: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in found and name not in _CANNOT_CHANGE_A_RESULT:
            found[name], imports = _read(name, root)
            waiting += imports
    return hashlib.sha256("".join(found[name] for name in sorted(found)).encode()).hexdigest()


@cache
def _read(module: str, root: Path) -> tuple[str, list[str]]:
    """A module's bare code and the names that it imports. Nothing, if it is not one of ours."""
    stem = root.joinpath(*module.split("."))
    files = [file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()]
    if not files:
        return "", []
    tree = _WithoutDocstrings().visit(ast.parse(files[0].read_bytes()))
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    package = module.partition(".")[0]
    return ast.unparse(tree), [name for name in imports if name.startswith(f"{package}.")]


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
