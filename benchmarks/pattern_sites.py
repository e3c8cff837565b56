"""Finds memorybot's regular expressions, and the methods that each is called with."""

import ast
import importlib
import inspect
import pkgutil
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType

# Whatever looks for every match behaves as `finditer` does.
METHODS = {"search": "search", "match": "match", "fullmatch": "fullmatch"} | dict.fromkeys(
    ("finditer", "findall", "sub", "subn", "split"), "finditer"
)
COSTLIEST = "finditer"
STAND_IN = "name"  # For a part of a pattern that is known only at run time.


@dataclass
class Survey:
    places: dict[re.Pattern, str] = field(default_factory=dict)
    methods: dict[re.Pattern, set[str]] = field(default_factory=lambda: defaultdict(set))
    untried: list[str] = field(default_factory=list)


def survey(package: ModuleType) -> Survey:
    found = Survey()
    names = [info.name for info in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    for module in map(importlib.import_module, names):
        _read(module, found)
    for pattern in found.places:
        found.methods[pattern] = found.methods[pattern] or {COSTLIEST}
    return found


def _read(module: ModuleType, found: Survey) -> None:
    tree = ast.parse(inspect.getsource(module))
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    for node in ast.walk(tree):
        place = f"{module.__name__.replace('.', '/')}:{getattr(node, 'lineno', 0)}"
        if isinstance(node, ast.Name | ast.Attribute):
            value = _member(node, module) or _value(node, module)
            for pattern in _within(value, set(), in_objects=isinstance(node.ctx, ast.Store)):
                if isinstance(node.ctx, ast.Store):
                    if pattern is value or pattern not in found.places:
                        found.places[pattern] = f"{place} {ast.unparse(node)}"
                elif function := _function_around(node, parents):
                    found.methods[pattern] |= _uses(node, function, parents, module)
        elif isinstance(node, ast.Call) and (name := _function_of_re(node)):
            if pattern := _compiled(node, _function_around(node, parents), module):
                found.places.setdefault(pattern, place)
                found.methods[pattern] |= {METHODS[name]} if name in METHODS else set()
            else:
                found.untried.append(f"{place} {ast.unparse(node)[:100]}")


def _member(node: ast.expr, module: ModuleType) -> list[object]:
    """What `self.name` is, in each of the module's own objects."""
    if not (isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"):
        return []
    objects = (value for value in vars(module).values() if type(value).__module__ == module.__name__)
    return [getattr(item, "__dict__", {}).get(node.attr) for item in objects]


def _function_around(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> ast.AST | None:
    while node and not isinstance(node, ast.FunctionDef | ast.Lambda):
        node = parents.get(node)
    return node


def _uses(node: ast.AST, function: ast.AST, parents: dict[ast.AST, ast.AST], module: ModuleType) -> set[str]:
    """One that passes through a variable gets each method that the function calls on a variable."""
    while isinstance(parents[node], ast.IfExp | ast.Subscript):
        node = parents[node]
    parent = parents[node]
    if isinstance(parent, ast.Attribute) and parent.attr in (*METHODS, "pattern"):
        return {METHODS[parent.attr]} if parent.attr in METHODS else set()
    on_variables = {
        METHODS[node.attr]
        for node in ast.walk(function)
        if isinstance(node, ast.Attribute) and node.attr in METHODS and _value(node.value, module) is None
    }
    return {COSTLIEST} if isinstance(parent, ast.Call) or not on_variables else on_variables


def _function_of_re(call: ast.Call) -> str | None:
    owner, _, name = ast.unparse(call.func).partition(".")
    return name if owner == "re" and (name in METHODS or name == "compile") else None


def _compiled(call: ast.Call, function: ast.AST | None, module: ModuleType) -> re.Pattern | None:
    assignments = (node for node in ast.walk(function or call) if isinstance(node, ast.Assign))
    variables = {ast.unparse(assignment.targets[0]): assignment.value for assignment in assignments}
    source = _source(call.args[0], variables, module)
    flags = [
        _value(argument, module)
        for argument in (*call.args[1:], *(keyword.value for keyword in call.keywords))
    ]
    if source is None:
        return None
    return re.compile(source, next((flag for flag in flags if isinstance(flag, re.RegexFlag)), 0))


def _source(node: ast.expr, variables: dict[str, ast.expr], module: ModuleType) -> str | bytes | None:
    def joined(parts: list[ast.expr], gap: str = "") -> str:
        return gap.join(_source(part, variables, module) or STAND_IN for part in parts)

    if isinstance(value := _evaluated(node, module), str | bytes):
        return value
    match node:
        case ast.JoinedStr(values=parts):
            return joined(parts)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return joined([left, right])
        case ast.FormattedValue(value=inner) | ast.IfExp(body=inner):
            return _source(inner, variables, module)
        case ast.Name(id=name) if name in variables:
            return _source(variables[name], {k: v for k, v in variables.items() if k != name}, module)
        case ast.Call(func=ast.Attribute(value=inner, attr="encode")):
            return _source(inner, variables, module)
        case ast.Call(func=ast.Attribute(attr="escape")):
            return STAND_IN
        case ast.Call(
            func=ast.Attribute(value=ast.Constant(value=gap), attr="join"), args=[ast.Name(id=name)]
        ):
            return joined(variables[name].elts, gap) if isinstance(variables.get(name), ast.Tuple) else None
    return None


def _value(node: ast.expr, module: ModuleType) -> object:
    return None if any(isinstance(child, ast.Call) for child in ast.walk(node)) else _evaluated(node, module)


def _evaluated(node: ast.expr, module: ModuleType) -> object:
    try:
        return eval(ast.unparse(node), dict(vars(module)))
    except Exception:  # It needs a function's own variables.
        return None


def _within(value: object, seen: set[int], in_objects: bool) -> Iterator[re.Pattern]:
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, dict | list | tuple | set | frozenset):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _within(inner, seen, in_objects)
    elif in_objects and type(value).__module__.startswith("memorybot"):
        for name, member in vars(type(value)).items():
            if isinstance(member, cached_property) and "Pattern" in str(member.func.__annotations__):
                getattr(value, name)  # It is compiled on first use.
        for inner in list(getattr(value, "__dict__", {}).values()):
            yield from _within(inner, seen, in_objects)
