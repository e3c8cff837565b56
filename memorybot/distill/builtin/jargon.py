"""Whether words are about how software is made, or about what one product does."""

import re

from memorybot.distill.builtin.lexicon import ENGINEERING, PROCESS_NOUN, TOOL, WIDGET, any_of, pattern

_CRAFT = any_of(
    """abstractions? accessors? adapters? allocations? annotations? api artifacts? assertions? asserts? async backend
    barrel_files? benchmarks? bindings builds? callbacks? casts? cents ci commit class(?:es)? code codegen
    compiler components?
    config(?:uration)?s? constants? constructors? containers? controllers? coroutines? coverage crates? css dao
    db dependency
    databases? dates decimals? decorators? deploy(?:ment)?s? deps dtos? enums? env error_(?:handling|messages)
    exceptions? exports factories fixtures?
    floats? formatter frontend functions? generics getters globals? goroutines? handlers? helpers? hooks? hotfix(?:es)?
    http idempotent includes inheritance injection interfaces? inline jdk lambdas? layers? librar(?:y|ies)
    logger logging
    logged macros? main manifests? methods? middleware mocks? models? modules? mutex(?:es)? namespaces? node notebooks?
    null(?:able)? orm packages? panics? pii pipelines? pointers? prod(?:uction)? props protos? quer(?:y|ies) reducers?
    regex(?:es)? early_returns resolvers? routes? runtime scripts? sdk selectors? semicolons serializers?
    services? shaders? singletons?
    snapshots? specs? sql staging statements strings structs? stubs? styles submodules? suite tables? tags
    timestamps? tokens
    toolchain traits? transactions? translations types? unwrap utils variables? vendor(?:ed)? workers? workflows?
    java kotlin swift rust ruby php react vue angular svelte django rails flask spring dbt"""
)
_TERM = pattern(rf"\b(?:{_CRAFT}|{ENGINEERING}|{PROCESS_NOUN}|{TOOL})\b")
_CODE = re.compile(
    r"`[^`]+`|(?<!\S)(?:--?[a-z]|@[A-Z])\w+|\b\w+_\w+|\b[a-z]{2,}[A-Z]\w+|\b[A-Z][a-z]+[A-Z]\w+|\w\(\)|"
    r"(?<!\S)\.[a-z]{2,}"
    r"|[\w.-]+/(?!or\b)[\w./*-]*|\b[A-Za-z]\w+\.[a-z]{2,}\b"
)
_PRODUCT = pattern(
    rf"\b(?:{WIDGET}|user(?![ -](?:facing|visible|input))|customer|admin|member|visitor|player|guest|card|row|screen"
    r"|chart|click|popup|checkbox|toast|tab(?!s)|dashboard|result|item|display(?:ed)?(?! layer)|show[ns]?"
    r"|visible(?<!user.visible))s?\b"
)


def technical_terms(text: str) -> int:
    """How many names from code and words of the trade it has."""
    return len(_CODE.findall(text)) + len(_TERM.findall(_CODE.sub("", text)))


def is_about_the_product(text: str) -> bool:
    return bool(_PRODUCT.search(_CODE.sub("", text)))
