"""Secrets that have no provider's format, known by what stands beside them or by looking random."""

import re
from collections.abc import Callable, Iterator

from memorybot.redact import values

_PASSWORD = r"pass(?:word|wd|phrase)|(?<=_)pass|(?<![a-z])(?:pwd|pw)"
_KEY = r"secret|token|credentials?|(?:api|access|private|auth|signing|encryption|master)[ _-]?key"
_LABEL = rf"(?:{_PASSWORD}|{_KEY}|(?<![a-z])(?:key|auth|dsn|salt))"
_QUOTED = r"""\\?"(?P<double>[^"\n]{1,300}?)\\?"|'(?P<single>[^'\n]{1,300})'|`(?P<ticked>[^`\n]{1,300})`"""
_VALUE = rf"""(?:{_QUOTED}|["'`]?(?P<bare>[^\s"'`]{{1,2000}}+))"""
_WHOSE = r"(?: (?:for|of|to|on)(?: \S{1,40}){1,4}?)?"
_SIGN_IN = r"\b(?:(?:log|sign)[ -]?in|account|creds|credentials?)\b"
_ASSIGN = r"""\\?["'*]{0,2}[ \t]{0,20}(?::=|=>|=(?!=)|:(?!:))\*{0,2}[ \t]{0,20}"""


def _rule(pattern: str, accept: Callable[[str], bool]) -> tuple[re.Pattern[str], Callable[[str], bool]]:
    return re.compile(pattern), accept


# Matched against lower-cased text, which is much faster than ignoring case.
_LABELLED = (
    _rule(rf"(?:pass(?:word|wd|phrase)|_pass|_pwd|secret)(?:_?key)?\\?[\"']?={_VALUE}", values.literal),
    _rule(
        rf"pass(?:word|wd|phrase){_ASSIGN}(?:{_QUOTED}|(?P<bare>[^\s\"'`]{{1,300}}+)[ \t]{{0,9}}(?:\n|#|$))",
        values.literal,
    ),
    _rule(rf"(?:{_PASSWORD}|secret)(?:_?key)?(?:_\w{{1,20}})?{_ASSIGN}{_VALUE}", values.unlike_prose),
    _rule(rf"(?:token|_key|apikey)={_VALUE}", values.long),
    _rule(rf"(?:{_KEY}){_ASSIGN}(?:{_QUOTED})", lambda value: values.long(value) and " " not in value),
    _rule(rf"<(?:{_PASSWORD}|{_KEY})>(?P<bare>[^<\n]{{1,300}})</", values.literal),
    _rule(rf"(?:{_PASSWORD}|secret)[\"'], ?(?:{_QUOTED})", values.unlike_prose),
    _rule(rf"(?:{_PASSWORD}|{_KEY}|_key)[\"']?\s{{1,40}}value: ?{_VALUE}", values.literal),
    _rule(rf"(?:identified by|with password) (?:{_QUOTED})", values.literal),
    _rule(
        rf"echo (?:-n )?{_VALUE} ?\| ?(?:sudo -s|[^\n|]{{0,200}}(?:--password-stdin|secret set))",
        values.literal,
    ),
    _rule(
        rf"(?:redis-cli\b[^\n]{{0,200}}? -a|secret set\b[^\n]{{0,200}}? (?:-b|--body)) {_VALUE}",
        values.literal,
    ),
    _rule(rf"(?:sshpass|login)\b[^\n]{{0,200}}? -p ?{_VALUE}", values.literal),
    _rule(rf"{_LABEL}(?:_\w{{1,20}})?{_ASSIGN}{_VALUE}", values.key_like),
    _rule(
        rf"(?:{_PASSWORD}|secret){_WHOSE} (?:is|was|to):? {_VALUE}",
        values.unlike_prose,
    ),
    _rule(rf"pass(?:word|phrase){_WHOSE} (?:is|was):? {_VALUE}", values.not_a_description),
    _rule(
        rf"(?:pass(?:word|phrase)) {_VALUE}", lambda value: values.unlike_prose(value) and not value.isalpha()
    ),
    _rule(rf"{_LABEL}{_WHOSE}(?: is| was)?:?\s{{1,3}}{_VALUE}", values.key_like),
    _rule(rf"{_SIGN_IN}[^\n]{{0,80}}?[ `'\"][\w.@+-]{{1,64}}[`'\"]? / {_VALUE}", values.after_a_name),
    _rule(
        rf"{_SIGN_IN}[^\n]{{0,80}}?[ `'\"][\w.@+-]{{1,64}}:(?![/:])(?P<bare>[^\s\"'`]{{1,300}}+)",
        values.after_a_colon,
    ),
    _rule(
        rf"\b(?:pin|passcode)(?: code| number)?{_WHOSE}(?: is|:| ?=)? ?[`'\"]?(?P<bare>\d{{4,12}})\b(?![.-]\d)",
        values.always,
    ),
    _rule(rf"--(?:password|passwd|token|secret|api-key)[ =](?!-){_VALUE}", values.literal),
    _rule(
        r"(?:curl|wget)\b[^\n]{0,200}? (?:-u|--user) ?['\"]?[^\s:]{1,80}:(?P<bare>[^\s'\"]+)", values.literal
    ),
    _rule(rf"mysql\w{{0,9}}\b[^\n]{{0,200}}? -p{_VALUE}", values.unlike_port),
    _rule(
        r"authorization[\\\"']{0,2}: ?[\\\"']{0,2}(?:bearer|basic|token) (?P<bare>[^\s\"'\\]+)",
        values.literal,
    ),
    _rule(r"bearer (?P<bare>[\w.~+/=-]+)", values.key_like),
    _rule(r"cookie: (?P<bare>[^\s=]{1,80}=[^\n\"']+)", values.always),
    _rule(r"://(?P<bare>(?!git@)[^\s/@]{1,300}(?:@[^\s/@]{1,100}){0,3})@", values.always),
    _rule(r"[?&](?:sig|signature|x-amz-signature|code)=(?P<bare>[^\s&\"']+)", values.key_like),
    _rule(r"://(?P<bare>[\w.-]{1,80}:(?!\d+/)[^\s@]{1,200})@", values.literal),
    # Only key material: a header that is merely mentioned must not swallow the text after it.
    _rule(
        r"private key(?: block)?-----"
        r"(?P<bare>(?:(?:\s|\\[rn]){0,9}[a-z0-9+/=]{12,}+)++(?:\s\S{1,12}\s(?=-))?)",
        values.always,
    ),
)
_SHAPES = (
    _rule(r"(?P<bare>A[KS]IA[A-Z0-9]{16})", values.always),
    _rule(
        r"(?P<bare>(?:mbsk1_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_|sk-(?:ant|proj)-)[\w-]{16,})",
        values.always,
    ),
    _rule(r"(?P<bare>[A-Za-z0-9+/_=-]{24,})", values.random),
)
_LOWER_ASCII = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")
_ANY_LABEL = re.compile(
    r"pass|pw|secret|token|credential|key|auth|dsn|salt|curl|wget|mysql|bearer|cookie|@|sig|code="
    r"|identified|sudo|redis|(?:log|sign)[ -]?in|account|creds|pin\b"
)
# Near these, a word that looks like a password is taken for one, whatever the syntax.
_SIGNING_IN = re.compile(
    r"pass(?:word|wd|phrase)|pwd\b|cred(?:s|ential)|(?:log|sign)[ -]?in\b|auth ?=|sudo|admin\b"
)
_NEAR = 100
_WORD = re.compile(r"(?<![\w!@#$%^&*+.-])[\w!@#$%^&*+-]{8,64}+(?![\w!@#$%^&*+-]|\.\w)")


def find(text: str) -> Iterator[tuple[int, int]]:
    # str.lower() can change a string's length, and with it every offset.
    lower = text.lower() if text.isascii() else text.translate(_LOWER_ASCII)
    labelled = _LABELLED if _ANY_LABEL.search(lower) else ()
    for subject, rules in ((lower, labelled), (text, _SHAPES)):
        for pattern, accept in rules:
            for match in pattern.finditer(subject):
                start, end = match.span(match.lastgroup or 0)
                if accept(text[start:end]):
                    yield start, end
    if _SIGNING_IN.search(lower):
        for word in _WORD.finditer(text):
            nearby = _SIGNING_IN.search(lower, max(0, word.start() - _NEAR), word.end() + _NEAR)
            if nearby and values.password_like(word[0]):
                yield word.span()
