"""Finds the whole name around a label, such as `DB_PASSWORD` around "password", and judges its value."""

import re
from dataclasses import dataclass

from memorybot.redact import values
from memorybot.redact.table import LABELS, NAME_ENDINGS, NO_LABELS, Kind

_NAME_START = re.compile(r"[A-Za-z\d_.-]{0,60}")  # Matched against the reversed text.
_NAME_END = re.compile(r"[A-Za-z\d_]{0,60}+(?:-[A-Za-z\d_]{1,30}+){0,4}")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Of a word in the Latin, Greek or Cyrillic script.
_INFLECTION = re.compile(
    r"(?:(?<=[\u0370-\u052f])[\u0370-\u052f]{1,4}|(?<=[a-z\xe0-\u024f])[a-z\xe0-\u024f]{1,4})?"
)
_ACCOUNT = re.compile(r"user|login|e-?mail|host|wi-?fi|ssid|admin|smtp|\bdb\b|\broot\b", re.IGNORECASE)
_CHARACTERS_BEFORE = 100


@dataclass(frozen=True)
class SecretName:
    """A name that holds a label. `before` is the last of the text before it, and `end` is where it ends."""

    kind: Kind
    label: str
    text: str
    before: str
    end: int

    @property
    def is_word(self) -> bool:
        """Whether it may be part of a sentence, unlike `DB_PASSWORD` and `--password`."""
        return len(self.text) <= len(self.label) or not self.label.isascii()

    @property
    def is_variable(self) -> bool:
        return self.text.isupper()

    @property
    def line_before(self) -> str:
        return self.before.rpartition("\n")[2]

    @property
    def line_start(self) -> int:
        return self.end - len(self.text) - len(self.line_before)

    @property
    def starts_line(self) -> bool:
        return not self.line_before.strip(" \t\"'-*")


def name_at(text: str, label: str, start: int, end: int) -> SecretName | None:
    """Return the name around the label at `start`, or None if the label is only part of another word."""
    kind = LABELS[label]
    if not label.isascii():
        end += len(matched(_INFLECTION, text, end))
        return SecretName(kind, label, text[start:end], text[max(0, start - _CHARACTERS_BEFORE) : start], end)
    if "a" <= text[end : end + 1] <= "z":
        return None
    prefix = matched(_NAME_START, text[max(0, start - 60) : start][::-1], 0)[::-1]
    suffix = matched(_NAME_END, text, end)
    is_joined = prefix[-1:].isalpha() and not (prefix[-1].islower() and text[start].isupper())
    if is_joined and len(label) <= 3 and kind != "password" and label != "key":
        return None
    if not NAME_ENDINGS.issuperset(_parts(suffix)):
        if kind not in ("password", "token"):
            return None
        kind = "key"
    start, end = start - len(prefix), end + len(suffix)
    name = SecretName(kind, label, text[start:end], text[max(0, start - _CHARACTERS_BEFORE) : start], end)
    if "".join(_parts(name.text)).endswith(NO_LABELS):
        return None
    return name if label != "pass" or _is_short_for_password(text, name) else None


def _is_short_for_password(text: str, name: SecretName) -> bool:
    """Return whether "pass" means a password here, unlike in "tests pass" and "PASS: TestHarvest"."""
    is_assigned = text.startswith((' = "', " = '", "=", '":', "':", ">"), name.end)
    if is_assigned or not name.is_word or name.before.endswith("$"):
        return True
    is_setting = name.starts_line and not name.is_variable and text.startswith((":", " ="), name.end)
    return is_setting or bool(_ACCOUNT.search(name.before[-40:]) and not name.before.endswith("--- "))


def _parts(name: str) -> list[str]:
    return [part.lower() for part in _NAME_PART.findall(name)]


def names_a_secret(value: str) -> bool:
    """Return whether the value is the name of a secret, such as `hashedPassword` or `db-credentials`."""
    return value.replace("-", "").replace("_", "").isalpha() and any(map(LABELS.__contains__, _parts(value)))


def is_message(value: str) -> bool:
    """Return whether the words are a message and no passphrase: half are everyday words, or one is a label."""
    words = value.lower().split()
    known = sum(map(values.is_known_word, words))
    return len(words) > 1 and (2 * known >= len(words) or any(map(LABELS.__contains__, words)))


def looks_like(kind: Kind, value: str) -> bool:
    """Return whether the value's looks alone make it this kind of secret."""
    if kind == "pin":
        return value.isdigit() and 3 <= len(value) <= 12
    if kind == "password":
        return values.is_password_like(value) or values.is_key(value) or (value.isdigit() and len(value) >= 5)
    return values.is_key(value) or values.is_surely_password(value)


def matched(pattern: re.Pattern[str], text: str, position: int) -> str:
    return match[0] if (match := pattern.match(text, position)) else ""
