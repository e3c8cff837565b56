"""Finds the value that a label points at in a sentence."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from memorybot.redact import values
from memorybot.redact.labels import SecretName, is_message, looks_like, matched
from memorybot.redact.marks import SECRET, Span
from memorybot.redact.table import LINKS, OWNERS, QUOTED, SEED_PHRASES

_QUOTED = re.compile(QUOTED)
_WORD_END = re.compile(r"""[`'"*)]{0,2}(?:[\s,]|[:=](?!["'])|[^\x00-\x7f])|'s |(?<![\x00-\x7f])""")
_CLAUSE_END = re.compile(r"[ \t]{0,9}(?:[^\w \t`'\"-]|$|- |[^\x00-\u024f])")
# Latin letters with digits and symbols, or a stretch of another script, which may have no spaces.
_TOKEN = re.compile(r"[!#-&(-_a-{}~À-ɏ]{1,200}+|[^\s!-~]{1,40}+")
_WORDS = re.compile(r"[A-Za-z]{2,20}+(?: [A-Za-z]{2,20}+(?![À-ɏ])){0,30}")
_SEED_PHRASE = re.compile(r"[^\n]{0,40}?\s{0,9}\b(?P<words>[a-z]{3,8}+(?: [a-z]{3,8}+){11,30})")
_INTRODUCES = re.compile(r"(?:(?:user|username|login|-u):? \S{1,64} (?:and )?|\b(?:with|use|using) )$")
# In words, how far from its label a value may stand.
_REACH = {"password": 10, "sign-in": 10, "token": 6, "key": 4, "pin": 4}
_LONGEST_LINE = 400


def find(text: str, name: SecretName) -> Iterator[Span]:
    if name.label in SEED_PHRASES and (phrase := _SEED_PHRASE.match(text, name.end)):
        words = phrase["words"].split()
        if 5 * sum(map(values.is_small_word, words)) < len(words):
            yield phrase.span("words")
    if _WORD_END.match(text, name.end) and (span := _after_its_label(text, name)):
        yield span
    if name.kind == "password" and name.is_word:  # As in "use ... as the password".
        for token in list(_TOKEN.finditer(name.line_before))[-4:]:
            if values.is_surely_password(word := values.trimmed(token[0])):
                yield name.line_start + token.start(), name.line_start + token.start() + len(word)


def _after_its_label(text: str, name: SecretName) -> Span | None:
    """Return the first word that looks like its secret, or that stands where only the secret would."""
    last = name.end + _LONGEST_LINE
    line_end = text.find("\n", name.end, last)
    may_be_plain = name.kind == "password" or name.label == "secret"
    tokens = _TOKEN.finditer(text, name.end, last if line_end < 0 else line_end)
    passed: list[str] = []
    for token in islice(tokens, _REACH[name.kind]):
        written = token[0].partition("\\n")[0].lstrip("(:=")
        word = values.trimmed(written.removeprefix("**").removesuffix("**"))
        start = token.start() + token[0].find(word)
        span = start, start + len(word)
        if may_be_plain and word.isascii() and (words := _plain_words(text, name, passed, span)):
            return words
        is_ordinary = len(word) <= 2 or (word.isalpha() and word[1:].islower())
        if not is_ordinary and _is_its_value(name, passed, word):
            return span
        if token[0].endswith((".", "?", ";")) or "\\n" in token[0] or word in (SECRET, "commit"):
            break
        passed.append(token[0].lower())
    return None


def _plain_words(text: str, name: SecretName, passed: list[str], span: Span) -> Span | None:
    """Return a secret of ordinary words, which only its place after the `passed` words gives away."""
    if not passed:
        is_adjacent = name.kind == "password" and _is_bare_pair(text, name, span)
        return span if is_adjacent and stands_alone(text, span) else None
    if not _is_statement(name, passed):
        return None
    if quoted := _QUOTED.match(text, span[0] - 1):
        start, end = quoted.span(quoted.lastgroup or 0)
        value = text[start:end]
        return (start, end) if values.is_literal(value) and not is_message(value) else None
    return passphrase_at(text, span[0]) or (span if stands_alone(text, span) else None)


def _is_bare_pair(text: str, name: SecretName, span: Span) -> bool:
    """Tell "connect with password marmalade" from "add password validation"."""
    if name.label[0] > "\u024f":  # The change of script sets the value apart.
        return True
    is_whole = not name.before and span[1] == len(text) and text[name.end] == " "
    is_introduced = is_whole or bool(_INTRODUCES.search(name.before[-80:]))
    return is_introduced and values.is_second_of_a_pair(text[span[0] : span[1]])


def _is_statement(name: SecretName, passed: list[str]) -> bool:
    """Return whether the words announce a value, as in "the password for the staging db is"."""
    *between, link = passed
    if not _is_link(link) or passed == [":"]:
        return False
    # After an English label, these are other words.
    if link in ("to", "on") and name.label.startswith(("pass", "pw", "mnemonic")):
        return False
    is_dash = link in ("-", "\u2013", "\u2014")
    return not between or (not is_dash and (between[0] in OWNERS or not between[0].isascii()))


def _is_link(word: str) -> bool:
    return word in LINKS or word.endswith(":")


def _is_its_value(name: SecretName, passed: list[str], word: str) -> bool:
    is_linked = bool(passed) and _is_link(passed[-1])
    is_pointed_at = is_linked or not passed
    match name.kind:
        case "pin":
            is_verb = name.text in ("pin", "Pin") and passed[-1:] in ([], ["to"])
            return is_pointed_at and not is_verb and looks_like("pin", word)
        case "sign-in":
            return values.is_surely_password(word)
        case "password" if is_pointed_at:
            return looks_like("password", word)
        case "token" if is_linked and len(word) >= 8:
            return values.is_password_like(word) or values.is_key(word)
        case "key":
            return is_pointed_at and looks_like("key", word)
        case _:
            return looks_like("key", word)


def stands_alone(text: str, span: Span) -> bool:
    """Return whether the span is a word of someone's choosing, and not the start of a longer description."""
    following = text[span[1] : span[1] + 20].lstrip("`'\"")
    next_word = "".join(following.split()[:1])
    goes_on = values.is_small_word(next_word) or next_word.endswith(":")
    return bool(_CLAUSE_END.match(following) or goes_on) and values.is_chosen(text[span[0] : span[1]])


def passphrase_at(text: str, start: int) -> Span | None:
    """Return the span of three or more words, with none of the small words that would make a sentence."""
    words = list(takewhile(lambda word: not values.is_small_word(word), matched(_WORDS, text, start).split()))
    if len(words) < 3 or words[0].endswith("ed") or values.starts_a_description(words[0]):
        return None
    phrase = " ".join(words)
    return None if is_message(phrase) else (start, start + len(phrase))
