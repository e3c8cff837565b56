"""Finds the value that a label is given in configuration, in code or in a table."""

import re
from collections.abc import Iterator
from itertools import takewhile

from memorybot.redact import values
from memorybot.redact.labels import SecretName, is_message, looks_like, names_a_secret
from memorybot.redact.marks import Span
from memorybot.redact.sentences import passphrase_at, stands_alone
from memorybot.redact.table import VALUE

_CLOSE = r"""(?:\\?["'`]|\*\*|__)?[\])]?"""
_TYPE = r"(?::? ?&?(?:str|string|String|SecretStr)(?= ?=)|\[\])?"
# Between a name and its value. The first that matches counts.
_OPERATORS = {
    "a value of its own": r"""["']?,?\s{1,40}["']?[Vv]alue["']? ?[:=] ?|["'] \{[^{}]{0,200}?default {0,20}= ?""",
    "the next element": r"</(?:key|name)>\s{0,40}<(?:string|value)>",
    "an element's text": r"""(?:["']| [^<>\n]{1,80})?>(?:<!\[CDATA\[)?(?=[^<>\n]{1,400}(?:</|\]\]))""",
    "a default": rf"""{_CLOSE} ?(?:\|\||\?\?|\bor\b) ?(?=["'])|:-""",
    "an argument": r"""["'], ?(?:default ?= ?)?(?=["'])|(?:[\]"']{1,3}\)\)?\.\w{1,12})?\((?=["'])""",
    "a block of YAML": r": ?[|>]-?\n[ \t]{1,40}",
    "the next line": r"[:\uff1a][ \t]{0,9}\n\s{0,40}(?:```\w{0,9}\n)?(?=\S{1,400}(?<!:)(?:\n|$))",
    "an assignment": rf"{_CLOSE}{_TYPE}(?: \([^()\n]{{1,40}}\))?[ \t]{{0,40}}(?::=|=>|[?]?=(?!=)|:(?!:)|\uff1a|<-)"
    r"(?:\*\*(?= ))?[ \t]{0,40}(?:[bru@](?=[\"']))?",
}
_OPERATOR = re.compile("|".join(_OPERATORS.values()))
_SPACE = re.compile(r"""["']?[ \t]{1,40}""")
_VALUE = re.compile(VALUE)
# Where a value ends though no space follows: the next setting of a connection string, or a closing tag.
_NEXT_SETTING = re.compile(r"[;&,][A-Za-z_]{2,40}=|;[A-Za-z]{2,40}$|</|\]\]>|\\n")
_LINE_END = re.compile(r"[ \t]{0,40}(?:\n|$|#|//|\\\n)")
_CODE_BEFORE = re.compile(r"\w\([^()]{0,80}$|\b(?:const|let|var) $")
_SETTERS = ("set ", "setx ", "ENV ", "setenv ", "-x ", "config ", "--global ")
_LONGEST_HEADING = 200
_LONGEST_TABLE = 4_000


def find(text: str, name: SecretName) -> Iterator[Span]:
    if name.before.endswith("${") and text.startswith(":?", name.end):  # The shell's message, and no value.
        return
    if operator := _OPERATOR.match(text, name.end):
        if span := _assigned_value(text, name, operator):
            yield span
    elif space := _SPACE.match(text, name.end):
        span, is_quoted = value_at(text, space.end())
        if span and _is_setting(text, name, span, is_quoted):
            yield span
    if name.kind in ("password", "token") and (separator := text[name.end : name.end + 2].strip(" ")[:1]):
        yield from _in_a_column(text, name, separator)


def value_at(text: str, position: int) -> tuple[Span | None, bool]:
    """Return the span of the value that starts here, if one does, and whether it is quoted."""
    if not (match := _VALUE.match(text, position)):
        return None, False
    start, end = match.span(match.lastgroup or 0)
    if match.lastgroup != "bare":
        return (start, end), match.lastgroup != "ticked" or " " in match["ticked"]
    return (start, start + len(values.trimmed(_NEXT_SETTING.split(match["bare"], maxsplit=1)[0]))), False


def _assigned_value(text: str, name: SecretName, operator: re.Match[str]) -> Span | None:
    # In "never commit `password=` lines", what follows the operator is no value.
    quote = name.before[-1:]
    is_mentioned = quote in ("`", '"', "'") and text.startswith(f"{quote} ", operator.end())
    span, is_quoted = value_at(text, operator.end())
    if is_mentioned or name.label == "login" or not span:
        return None
    value = text[span[0] : span[1]]
    if not is_quoted and name.kind == "password" and (words := passphrase_at(text, span[0])):
        return words
    if not values.is_literal(value) or (not is_quoted and values.is_expression(value)):
        return None
    if name.kind not in ("password", "token"):
        return span if looks_like(name.kind, value) else None
    if name.kind == "token" and len(value) < (10 if value.isdigit() else 6):
        return None
    is_secret = _is_quoted_secret if is_quoted else _is_bare_secret
    return span if is_secret(text, name, operator[0], span) else None


def _is_quoted_secret(text: str, name: SecretName, operator: str, span: Span) -> bool:
    value = text[span[0] : span[1]]
    if " " in value:
        return not is_message(value) and (name.kind == "password" or "secret" in name.label)
    if name.is_variable or looks_like("password", value):
        return True
    if operator.endswith(("(", ", ", ",")):
        # Not the next string of a list, nor the name of a secret that a function fetches.
        is_pair = name.before.rstrip("#").endswith(("('", '("')) and text.startswith(")", span[1] + 1)
        return name.kind == "password" and ("(" in operator or is_pair) and not names_a_secret(value)
    return not (name.kind == "token" and name.is_word and names_a_secret(value))


def _is_bare_secret(text: str, name: SecretName, operator: str, span: Span) -> bool:
    value = text[span[0] : span[1]]
    if operator == ":" and value[0].isdigit() and ":" in value:  # A line and a column.
        return False
    if (name.is_variable and operator == "=") or looks_like("password", value):
        return True
    if not name.is_variable and (names_a_secret(value) or _is_variable(text, name, span)):
        return False
    if operator == "=" or operator.endswith(">"):
        return True
    if _LINE_END.match(text, span[1]) and (name.starts_line or not name.is_word):
        return len(value) >= 4
    return (name.kind == "password" or not name.is_word) and stands_alone(text, span)


def _is_variable(text: str, name: SecretName, span: Span) -> bool:
    value = text[span[0] : span[1]]
    has_parts = value.isidentifier() and not (value.isalpha() and value[1:].islower())
    is_in_code = name.kind == "token" or text.startswith((",", ";", " }", "`", ")"), span[1])
    return (has_parts and is_in_code) or bool(_CODE_BEFORE.search(name.line_before))


def _is_setting(text: str, name: SecretName, span: Span, is_quoted: bool) -> bool:
    """Return whether a value after a space is the secret, as after a flag, in SQL or in redis.conf."""
    value = text[span[0] : span[1]]
    if name.kind not in ("password", "token"):
        return not name.is_word and name.kind != "sign-in" and looks_like(name.kind, value)
    if is_quoted and text[span[1]] != "`":
        is_statement = not name.is_word or name.kind == "password"
        return is_statement and values.is_literal(value) and _is_quoted_secret(text, name, " ", span)
    if name.text.startswith("-") or (not name.is_word and looks_like("password", value)):
        return values.is_chosen(value)
    if name.is_word:
        is_placed = name.kind == "password" and name.starts_line and bool(name.before or name.is_variable)
    else:
        is_placed = name.starts_line or name.before.endswith(_SETTERS)
    return is_placed and bool(_LINE_END.match(text, span[1])) and values.is_chosen(value)


def _in_a_column(text: str, name: SecretName, after: str) -> Iterator[Span]:
    """Find the values under a heading in CSV or a Markdown table, or in the cell after it."""
    separators = name.line_before if after == "\n" else after
    separator = next((character for character in "|\t,;" if character in separators), None)
    if not separator:
        return
    heading, _, below = text[name.line_start : name.line_start + _LONGEST_TABLE].partition("\n")
    if len(heading) > _LONGEST_HEADING:
        return
    is_first_row = separator not in "".join(name.before.split("\n")[-2:-1])
    rows = below.split("\n") if is_first_row else []
    cells, column = heading.split(separator), name.line_before.count(separator)
    if len(cells[column].split()) > 3 or (separator in ",;" and f"{separator} " in heading):
        return
    position = name.line_start + len(heading) + 1
    is_label_and_value = separator == "|" and len(cells) == 4 and column == 1
    if is_label_and_value and not "".join(rows[:1]).startswith(("|-", "| -", "|:")):
        rows, column, position = [heading], 2, name.line_start
    for row in takewhile(lambda row: row.count(separator) == len(cells) - 1, rows):
        *left, cell = row.split(separator)[: column + 1]
        value = cell.strip(' `"')
        if (
            " " not in value
            and values.is_chosen(value)
            and (name.kind == "password" or looks_like("key", value))
        ):
            start = position + len(separator.join([*left, ""])) + cell.find(value)
            yield start, start + len(value)
        position += len(row) + 1
