"""Which other code a part needs."""

import ast
from collections.abc import Iterator
from copy import copy
from functools import cache

from posetune.study.reach.modules import Module, Part, defined_by, find
from posetune.study.reach.reading import Chain, Reference, chain_of

_DYNAMIC = {"globals", "eval", "exec", "__import__"}
_DYNAMIC_LIBRARY = ("importlib.", "sys.modules")
_CALLS_NO_MEMBER = ("abc.ABC", "pydantic.", "typing.", "poseface.")
_HAS_FIELDS = ("typing.NamedTuple", "pydantic.")
_VALIDATORS = {"field_validator", "model_validator"}
_NOTHING = ast.Pass()


def resolve(name: str, chain: Chain, seen: set[Reference], certain: bool = True) -> Iterator[Part]:
    """What this chain means in this module, and the imports on the way.

    If the name is `certain` to be there and is not found, then the whole module may make it.
    """
    if (name, chain) in seen or not (module := find(name)):
        return
    seen.add((name, chain))
    if module.fingerprint is not None:
        yield Part(module, ".".join([name, *chain]), _NOTHING)
    elif not chain:
        yield from _whole(module, seen)
        for child in sorted(module.children.keys() - {"__init__", "__main__", "__pycache__", ""}):
            yield from resolve(f"{name}.{child}", (), seen)
    else:
        parts, stars = module.definitions.get(chain[0], []), module.effects.reading.aliases["*"]
        for part in parts:
            yield part
            if part is module.effects or isinstance(part.node, ast.Import | ast.ImportFrom):
                yield from _imported(part, chain, seen)
        for source, _ in stars:
            if (starred := find(source)) and not (parts and starred.fingerprint is not None):
                yield from resolve(source, chain, seen, certain=False)
        if chain[0] in module.children:
            yield from resolve(f"{name}.{chain[0]}", chain[1:], seen)
        elif certain and not parts and not chain[0].startswith("__"):
            is_starred = stars and "__getattr__" not in module.definitions
            yield from () if is_starred else _whole(module, seen)
        if certain:
            yield module.effects


@cache
def needs(part: Part) -> list[Part]:
    module, reading = part.module, divided(part)[0].reading
    seen: set[Reference] = set()
    found = [module.effects]
    for chain in reading.uses:
        found += [*_imported(part, chain, seen), *resolve(module.name, chain, seen, certain=False)]
    for name, chain in reading.mentions:
        found += resolve(name, chain, seen)
    if any(chain[0] in _DYNAMIC for chain in reading.uses) or any(
        each.name.startswith(_DYNAMIC_LIBRARY) and each.node is _NOTHING for each in found
    ):
        found += resolve(module.name, (), set())
    if module.is_own:
        found += _classes(module, reading.hints, set())
    imports = set(reading.imports if part.counts else ())
    if part is module.effects:
        found += module.registered
        imports.add(module.name.rpartition(".")[0])
        if not module.is_own:
            imports.update(name for each in module.imports for name in each.reading.imports)
    return found + [m.effects for m in map(find, filter(None, imports)) if m and not m.is_library]


@cache
def divided(part: Part) -> tuple[Part, list[tuple[str, Part]]]:
    """A class without its members, and those by the name that makes them count ("" for always)."""
    if not isinstance(node := part.node, ast.ClassDef):
        return part, []
    module = part.module
    bases = set(_ancestors(part)) if module.is_own else set()
    closed = module.is_own and all(base.startswith(_CALLS_NO_MEMBER) for base in bases)
    is_settings = "poseface.settings.Settings" in bases
    has_fields = "dataclass" in _decorators(node) or any(b.startswith(_HAS_FIELDS) for b in bases)
    used_within = {
        name.id
        for each in node.body
        for outer in (
            [*each.decorator_list, each.args] if isinstance(each, ast.FunctionDef) else [each]
        )
        for name in ast.walk(outer)
        if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load)
    }
    body: list[ast.stmt] = []
    members = []
    for each in node.body:
        name = names[0] if len(names := defined_by(each)) == 1 else ""
        is_field = isinstance(each, ast.AnnAssign) and "ClassVar" not in ast.dump(each.annotation)
        if is_settings and _VALIDATORS & _decorators(each):
            continue
        if isinstance(each, ast.AnnAssign) and is_field and is_settings:
            declared = ast.AnnAssign(each.target, each.annotation, None, 1)
            members.append((name, Part(module, name, declared, counts=False)))
        elif is_field and (has_fields or not closed):
            body += [ast.Expr(ast.Name(name, ast.Store())), each]
        elif isinstance(each, ast.FunctionDef) or (closed and name):
            always = not closed or name.endswith("__") or name in used_within
            members.append(("" if always else name, Part(module, f"{part.name}.{name}", each)))
        else:
            body.append(each)
    head = copy(node)
    head.body = body
    return Part(module, part.name, head), members


def _whole(module: Module, seen: set[Reference]) -> Iterator[Part]:
    yield module.effects
    for name in list(module.definitions):
        yield from resolve(module.name, (name,), seen)
    for source, _ in module.effects.reading.aliases["*"]:
        yield from resolve(source, (), seen)


def _imported(part: Part, chain: Chain, seen: set[Reference]) -> Iterator[Part]:
    for module, start in part.reading.aliases.get(chain[0], []) if chain[0] != "*" else []:
        yield from resolve(module, (*start, *chain[1:]), seen)


def _classes(module: Module, hints: set[Chain], seen: set[Reference]) -> Iterator[Part]:
    """A stage is handed its settings and its worker, so only annotations lead to their methods."""
    for chain in hints:
        for part in list(resolve(module.name, chain, seen, certain=False)):
            if part.module.is_own and isinstance(part.node, ast.ClassDef):
                yield part
            elif part.module.is_own and isinstance(part.node, ast.Assign):
                yield from _classes(part.module, part.reading.uses, seen)


def _ancestors(part: Part) -> Iterator[str]:
    """Their full names. One that cannot be traced, such as a built-in, is empty."""
    for base in getattr(part.node, "bases", []):
        chain = chain_of(base.value if isinstance(base, ast.Subscript) else base) or ("",)
        found = resolve(part.module.name, chain, set(), certain=False)
        known = [p for p in found if p.node is _NOTHING or isinstance(p.node, ast.ClassDef)]
        yield from [] if known else [""]
        for each in known:
            yield each.name if each.node is _NOTHING else f"{each.module.name}.{each.name}"
            yield from _ancestors(each) if each is not part else []


def _decorators(node: ast.stmt) -> set[str]:
    called = (d.func if isinstance(d, ast.Call) else d for d in getattr(node, "decorator_list", []))
    return {name for each in called for name in chain_of(each)}
