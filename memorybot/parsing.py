"""Reads JSON, TOML and YAML that people wrote. Whatever is wrong with it, the error is a ValueError."""

import json
import re
from collections.abc import Callable
from typing import Any

_MAX_DEPTH = 100
_MAX_VALUES = 1_000_000
# tomllib's time and memory grow with the square of a key's length.
_KEY = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?m)(?:^|[{{,])[ \t\[]*+(?:{_KEY}[ \t]*+\.[ \t]*+){{{_MAX_DEPTH}}}")
_TOO_DEEP = f"it is nested more than {_MAX_DEPTH} deep"


def json_value(text: str) -> Any:
    return _bounded(json.loads, text)


def toml_table(text: str) -> dict[str, Any]:
    import tomllib

    if _DEEP_KEY.search(text):
        raise ValueError(_TOO_DEEP)
    return dict(_bounded(tomllib.loads, text))


def yaml_value(text: str, only_strings: bool = False) -> Any:
    import yaml

    def load(source: str) -> Any:
        loader = (yaml.BaseLoader if only_strings else yaml.SafeLoader)(source)
        if node := loader.get_single_node():
            # A few aliases can stand for billions of values, and merging them would spell those out.
            _check_size(node, lambda part: part.value if isinstance(part, yaml.Node) else part)
        return node and loader.construct_document(node)

    try:
        return _bounded(load, text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"see line {mark.line + 1}" if mark else "it holds a forbidden character") from error
    except (LookupError, AttributeError, TypeError, OverflowError) as error:
        raise ValueError("a value does not fit its tag") from error


def _bounded(load: Callable[[str], Any], text: str) -> Any:
    """Load a value, and refuse one that is too deep or too large to walk by recursion."""
    try:
        value = load(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    _check_size(value, lambda part: list(part.values()) if isinstance(part, dict) else part)
    return value


def _check_size(value: object, content: Callable[[Any], object]) -> None:
    level, total = [value], 0
    for _ in range(_MAX_DEPTH + 1):
        inner = [members for members in map(content, level) if isinstance(members, list | tuple)]
        if (total := total + sum(map(len, inner))) > _MAX_VALUES:
            raise ValueError(f"it holds more than {_MAX_VALUES:,} values")
        if not (level := [member for members in inner for member in members]):
            return
    raise ValueError(_TOO_DEEP)
