"""Reads one statement: a text of what it does, and what it refers to."""

import ast
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from poseface.plugins import is_plugin

Chain = tuple[str, ...]
"""A name and its attributes."""
Reference = tuple[str, Chain]
"""A module, and a chain within it."""

_SAYS = re.compile(
    r"print|warn|(.*\.)?\w*(Error|Warning)|(.*\.)?_*((?i:log|logger)|logging|getLogger|warnings)"
    r"\.(debug|info|warn|warning|error|exception|critical|log)"
)
_WORD = re.compile(r"(?<!\S)[\w'-]+[.,:;?!]?(?!\S)")
_UNREAD = {"ctx", "type_comment", "type_params", "annotation", "returns"}


class Reading:
    """`text` is the same under every Python, which `ast.dump` and `ast.unparse` are not."""

    def __init__(self, node: ast.AST, package: str, without_prose: bool) -> None:
        self._package, self._without_prose = package, without_prose
        self.names: set[str] = set()
        self.uses: set[Chain] = set()
        self.hints: set[Chain] = set()
        self.binds: set[str] = set()
        self.aliases: dict[str, list[Reference]] = defaultdict(list)
        self.imports: set[str] = set()
        self.mentions: set[Reference] = set()
        self._globals: set[str] = set()
        self.text = self._read(node)

    def _read(self, node: Any) -> str:
        match node:
            case None | str() | int():
                return ascii(node)
            case list():
                return ",".join(filter(None, map(self._read, node)))
            case ast.Name(name, ctx):
                self.uses.add((name,)) if isinstance(ctx, ast.Load) else self.binds.add(name)
                return name
            case ast.Attribute(value, name, ctx):
                if isinstance(ctx, ast.Load):
                    self.names.add(name)
                if not (chain := chain_of(node)):
                    return f"{self._read(value)}.{name}"
                self.uses.add(chain)
                self.names.update(chain[1:-1])
                return ".".join(chain)
            case ast.Constant(str(text)):
                if text.isidentifier():
                    self.names.add(text)
                elif is_plugin(text):
                    self.mentions.add((text.partition(":")[0], (text.partition(":")[2],)))
                return "prose" if self._is_prose(text) else ascii(text)
            case ast.Constant(value):
                return ascii(value)
            case ast.Call(function, arguments):
                if _SAYS.fullmatch(called := _dotted(function)):
                    return self._read(function)
                if called.endswith(("import_module", "__import__")):
                    named = (a.value for a in arguments[:1] if isinstance(a, ast.Constant))
                    self.mentions.update((str(name), ()) for name in named)
            case ast.keyword(str(name)):
                self.names.add(name)
            case ast.arg(name):
                self.binds.add(name)
            case ast.JoinedStr(parts):
                texts = [str(part.value) for part in parts if isinstance(part, ast.Constant)]
                prose = self._is_prose(" ".join(texts))
                kept = [
                    p for p in parts if not isinstance(p, ast.Constant) or (p.value and not prose)
                ]
                return f"f({self._read(kept)})"
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                self._read([node.args.defaults, node.args.kw_defaults])
                self._read(getattr(node, "decorator_list", []))
                return self._scope(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self._read(node.generators[0].iter)
                return self._scope(node)
            case ast.ClassDef():
                return self._scope(node)
            case ast.stmt():
                return self._statement(node)
            case ast.MatchClass():
                self.names.update(node.kwd_attrs)
        return self._fields(node)

    def _statement(self, node: ast.stmt) -> str:
        match node:
            case ast.Expr(ast.Constant()) | ast.Pass():
                return ""
            case ast.If(test, _, otherwise) if never_runs(test):
                return self._read(otherwise)
            case ast.Raise(ast.Call(error) | error):
                return f"raise({self._read(error)})"
            case ast.Assert(test):
                return f"assert({self._read(test)})"
            case ast.AnnAssign(target, annotation, value):
                self._hint(annotation)
                return self._fields(ast.Assign([target], value)) if value else ""
            case ast.AugAssign(ast.Attribute(_, name)):
                self.names.add(name)
            case ast.Global(names):
                self._globals.update(names)
            case ast.Import(aliases):
                for alias in aliases:
                    self.imports.add(alias.name)
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    self.aliases[alias.asname or module].append((module, ()))
            case ast.ImportFrom(source, aliases, level):
                above = self._package.rsplit(".", level - 1)[0] if level else ""
                module = ".".join(filter(None, [above, source]))
                for alias in aliases:
                    self.imports |= {module, f"{module}.{alias.name}"}
                    self.aliases[alias.asname or alias.name].append((module, (alias.name,)))
        return self._fields(node)

    def _scope(self, node: ast.AST) -> str:
        """A local name hides a global one, except in a class, whose methods do not see it."""
        uses, binds, self.uses, self.binds = self.uses, self.binds, set(), set()
        text = self._fields(node)
        local = set() if isinstance(node, ast.ClassDef) else self.binds - self._globals
        local -= self.aliases.keys()
        uses.update(chain for chain in self.uses if chain[0] not in local)
        self.uses, self.binds = uses, binds | {getattr(node, "name", "")}
        return text

    def _fields(self, node: ast.AST) -> str:
        if hint := getattr(node, "annotation", None) or getattr(node, "returns", None):
            self._hint(hint)
        parts = [self._read(getattr(node, name)) for name in node._fields if name not in _UNREAD]
        return f"{type(node).__name__}({';'.join(parts)})"

    def _hint(self, annotation: ast.AST) -> None:
        for node in ast.walk(annotation):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                with suppress(SyntaxError):
                    self._hint(ast.parse(node.value))
            elif chain := chain_of(node):
                self.hints.add(chain)

    def _is_prose(self, text: str) -> bool:
        """A regular expression and the subscripts of an einsum are not."""
        return self._without_prose and len(_WORD.findall(text)) >= 3 and "->" not in text


def chain_of(node: ast.AST) -> Chain:
    """Empty, if it is anything but names and dots."""
    if isinstance(node, ast.Attribute) and (before := chain_of(node.value)):
        return (*before, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()


def never_runs(test: ast.expr) -> bool:
    """Whether this condition is false in every module that is imported."""
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return chain_of(test)[-1:] == ("TYPE_CHECKING",)


def _dotted(node: ast.expr) -> str:
    """What a call is called, such as `logging.getLogger.info`."""
    if isinstance(node, ast.Attribute):
        owner = node.value.func if isinstance(node.value, ast.Call) else node.value
        return f"{_dotted(owner)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
