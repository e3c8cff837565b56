"""The value that a label points at in a sentence."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from memorybot.redact import values
from memorybot.redact.labels import Name, Span, fits, is_message, matched
from memorybot.redact.marks import SECRET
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


def find(text: str, name: Name) -> Iterator[Span]:
    if name.label in SEED_PHRASES and (found := _SEED_PHRASE.match(text, name.end)):
        words = found["words"].split()
        if 5 * sum(map(values.is_small_word, words)) < len(words):
            yield found.span("words")
    if _WORD_END.match(text, name.end) and (span := _after_its_label(text, name)):
        yield span
    if name.kind == "password" and name.is_word:  # As in "use ... as the password".
        for token in list(_TOKEN.finditer(name.line_before))[-4:]:
            if values.is_surely_password(word := values.trimmed(token[0])):
                yield name.line_start + token.start(), name.line_start + token.start() + len(word)


def _after_its_label(text: str, name: Name) -> Span | None:
    """The first word that looks like its secret, or that stands where only the secret would."""
    last = name.end + _LONGEST_LINE
    line_end = text.find("\n", name.end, last)
    may_be_plain = name.kind == "password" or name.label == "secret"
    passed: list[str] = []
    for token in islice(
        _TOKEN.finditer(text, name.end, last if line_end < 0 else line_end), _REACH[name.kind]
    ):
        word = values.trimmed(
            token[0].partition("\\n")[0].lstrip("(:=").removeprefix("**").removesuffix("**")
        )
        start = token.start() + token[0].find(word)
        span = start, start + len(word)
        if may_be_plain and word.isascii() and (words := _plain_words(text, name, passed, span)):
            return words
        if (
            len(word) > 2
            and not (word.isalpha() and word[1:].islower())
            and _looks_like_it(name, passed, word)
        ):
            return span
        if token[0].endswith((".", "?", ";")) or "\\n" in token[0] or word in (SECRET, "commit"):
            break
        passed.append(token[0].lower())
    return None


def _plain_words(text: str, name: Name, passed: list[str], span: Span) -> Span | None:
    if not passed:
        is_adjacent = name.kind == "password" and _is_bare_pair(text, name, span)
        return span if is_adjacent and stands_alone(text, span) else None
    if not _is_statement(name, passed):
        return None
    if quoted := _QUOTED.match(text, span[0] - 1):
        value = quoted[quoted.lastgroup or 0]
        return (
            quoted.span(quoted.lastgroup or 0) if values.is_literal(value) and not is_message(value) else None
        )
    return several_words(text, span[0]) or (span if stands_alone(text, span) else None)


def _is_bare_pair(text: str, name: Name, span: Span) -> bool:
    """Tells "connect with password marmalade" from "add password validation"."""
    if name.label[0] > "\u024f":  # The change of script sets the value apart.
        return True
    is_whole = not name.before and span[1] == len(text) and text[name.end] == " "
    is_introduced = is_whole or bool(_INTRODUCES.search(name.before[-80:]))
    return is_introduced and values.is_second_of_a_pair(text[span[0] : span[1]])


def _is_statement(name: Name, passed: list[str]) -> bool:
    """As "the password is" and "the password for the staging db is" are."""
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


def _looks_like_it(name: Name, passed: list[str], word: str) -> bool:
    is_linked = bool(passed) and _is_link(passed[-1])
    is_pointed_at = is_linked or not passed
    match name.kind:
        case "pin":
            is_verb = name.text in ("pin", "Pin") and passed[-1:] in ([], ["to"])
            return is_pointed_at and not is_verb and fits("pin", word)
        case "sign-in":
            return values.is_surely_password(word)
        case "password" if is_pointed_at:
            return fits("password", word)
        case "token" if is_linked and len(word) >= 8:
            return values.is_password_like(word) or values.is_key(word)
        case "key":
            return is_pointed_at and fits("key", word)
        case _:
            return fits("key", word)


def stands_alone(text: str, span: Span) -> bool:
    """Whether it is a word of someone's choosing, and no start of a longer description."""
    following = text[span[1] : span[1] + 20].lstrip("`'\"")
    next_word = "".join(following.split()[:1])
    goes_on = values.is_small_word(next_word) or next_word.endswith(":")
    return bool(_CLAUSE_END.match(following) or goes_on) and values.is_chosen(text[span[0] : span[1]])


def several_words(text: str, start: int) -> Span | None:
    """Three or more with none of the small words that would make them a sentence."""
    own = list(takewhile(lambda word: not values.is_small_word(word), matched(_WORDS, text, start).split()))
    if (
        len(own) < 3
        or own[0].endswith("ed")
        or values.starts_a_description(own[0])
        or is_message(" ".join(own))
    ):
        return None
    return start, start + len(" ".join(own))
