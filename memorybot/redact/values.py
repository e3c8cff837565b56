"""Judges whether the text in a secret's place is a secret, or code or prose about one."""

import re

from memorybot.shell import word_set

_TYPES_AND_CONSTANTS = word_set(
    "true false yes no on off null none nil undefined empty str string text int integer number bool boolean bytes"
    " char varchar any object unknown secretstr securestring secretstring charfield optional required await new"
    " function async lambda return default auto inherit include omit write read prompt ask stdin env file"
    " enabled disabled"
)
_PLACEHOLDERS = word_set(
    "password passwd passphrase pass pwd pw secret token key apikey value changeme changeit example dummy fake"
    " placeholder redacted removed hidden masked todo tbd test foo bar user username postgres"
)
_ALGORITHMS_AND_SCHEMES = word_set(
    "bcrypt scrypt crypt argon yescrypt hmac rsa ecdsa aes sha scram jwt oauth oidc saml sso ldap kerberos"
    " https ssh basic bearer digest plain plaintext cleartext trust peer keychain keyring vault hash unicode ascii"
)
# Names in which digits are no sign of a password.
_TERM_WITH_DIGITS = re.compile(
    r"(?:sha|md|aes|rsa|[hrep]s(?=256|384|512)|argon|pbkdf|pkcs|blake|chacha|poly|crc|ed(?=25519)|x(?=509|86|64|25519)"
    r"|base|utf|oauth|auth(?=0)|fido|tls|ssl|ipv|http|html|wpa|iso|rfc|int|float|arm|amd|win|python|sqlite|boto|ec(?=2))"
    r"-?\d{1,5}(?:id\d{0,2}|mb4)?|k8s|i18n|l10n|a11y|e2e|2fa|b2[bc]|1password|log4j|neo4j|psycopg2",
    re.IGNORECASE,
)
_VERSION_IN_A_NAME = re.compile(r"(?:(?<![A-Za-z\d])[vs]|(?<![A-Z])[VS])\d(?![\da-z])")
_WORD_IN_A_NAME = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")

_REFERENCES = {
    "a variable": r"\\?\$(?:[A-Z_][A-Z\d_]*|[a-z_]+(?:[A-Z][a-z]+)*|\d)(?:(?:->|[.:/\[]).*)?|%\w+%|[:@&*][a-z_]+",
    "an expansion": r"(?:\w{1,9} |\$)?\$[{(].*|[#%]\{.*|\{\{.*|\{%.*|<%.*|%\(?[a-z_]*\)?[sv]|![A-Za-z]+",
    "a placeholder": r"[<{\[(][A-Za-z_][A-Za-z_ .:#?'/-]*[>}\])]*",
    "a mask": r"[\W_]+|(?i:[a-z_-]{0,12}(?:xxx|\*\*\*|\.\.\.|…)[x*.\W]*)",
    "a mark of ours": r"\[(?:redacted|email|personal-number|~|\.\.\.)\].*",
    "a request to fill it in": r"(?i:(?:your|insert|replace|enter|change)[_ -][a-z_ -]*|[a-z_ -]*[_ -]here|your[a-z]+)",
    "a name in the environment": r"[A-Z]+(?:_[A-Z][A-Z\d]*)+|(?:process\.env|os\.environ|secrets|env|var)[./:].*",
    "a regular expression": r"/?\^[(\[\\].*",
    "a flag": r"--?[a-z][a-z-]*(?:=.*)?",
    "an address": r"[a-z][a-z+]*://.*|(?:arn|vault|file|classpath|ssm):.*|ENC[\[(].*",
    "a path": r"(?:~|\.\.?|[A-Z]:)[/\\].*|/[a-z._-]+(?:/[\w.@-]*)*|/[A-Z][a-z]+/.*|[a-z_.-]+(?:/[a-z_.-]+){2,}/?",
    "a file": r"[\w@/\[\].-]+\.(?:[jt]sx?|py|go|rs|rb|java|php|json|ya?ml|toml|txt|md|pem|key|env|sh|html)(?:[:#].*)?",
}
_REFERENCE = re.compile("|".join(_REFERENCES.values()), re.DOTALL)
_NAME = r"[A-Za-z_][a-z_]*+(?:[A-Z]++[a-z_]*+)*+\d{0,3}"
_EXPRESSION = re.compile(
    rf"[&*!]?{_NAME}(?:(?:\??\.|::|->){_NAME}){{1,9}}!?(?:[(\[<].*)?|{_NAME}!?[(\[<](?:[^\d]*|.*[()\]>])"
)
_NO_PASSWORD = {
    "a ticket or an error code": r"[A-Z]{1,10}-?\d{1,6}|[A-Z]+(?:-\d+)+|[A-Za-z]*#L?\d+(?:-L\d+)?",
    "a commit": r"[a-f\d]{7,12}|[a-f\d]{40}",
    "a quantity, a date or a version": r"v?\d[\d.:,_+-]*(?:[a-z-]{0,12}|T[\d:.]+Z?|Z)",
    "a package and its version": r"[@\w/.-]+[@=^~:]=?v?\d+\.[\w.-]*|[@a-z/.-]+[@:]v?\d+[a-z-]*",
    "a name in parts": r"[a-z\d]+(?:[_./:-][a-z\d]+){2,}|[a-z]+[_/.][a-z\d]+",
    "an e-mail address": r"[\w.+-]+@[\w-]+\.[a-z.]+",
    "a rate": r"\d+[a-z]*/[a-z]+",
    "a key to press": r"(?i:ctrl|cmd|alt|shift|meta)\+.*",
    "a user at a host": r"[a-z]{3,}@[a-z][a-z\d-]*",
    "a setting": r"[\w.-]+=[\w.-]{0,7}",
}
_NO_PASSWORD_FORM = re.compile("|".join(_NO_PASSWORD.values()))
_SYMBOL = re.compile(r"[!#$%^&*@+]")
_STRUCTURE = re.compile(r"[/\\\[<=:]")
_INFLECTED = re.compile(r"(?:[^e]ed|[^f]ly|[ai]ble)$")
_PERCENT_ESCAPE = re.compile(r"%[2-7][\dA-F]")
_HEX = re.compile(r"(?:[A-Za-z]{1,12}[_.-]|0x)?[a-fA-F\d]{4}[a-fA-F\d:-]{12,}(?:-[a-z]{2}\d{1,2})?")
_GROUPS = re.compile(r"[A-Za-z\d]{4,6}(?:-[A-Za-z\d]{4,6}){2,}")
_UNBROKEN = re.compile(r"[A-Za-z\d]{16,}")

# Nothing but meaning tells "the password is required" from a password, so these words are never taken for one.
_SMALL_WORDS = word_set(
    "a an the this that these those it its my our your their his her is are was were be been being has have had do"
    " does not no never always also only just still already now too very so and or but if when then as at by"
    " for from in into of on to via with without per must should can will may same there here what which all each"
    " use see set instead please btw ok thanks unless because before after over under out up both either whatever"
    " something anything nothing"
)
_DESCRIPTIONS = word_set(
    "sent kept shown right wrong correct incorrect valid invalid blank weak strong short long fine good bad secure"
    " insecure safe unsafe random unique public private present absent missing mandatory necessary sensitive"
    " visible temporary different broken unset reset gone stale old unused working failing showing"
    " unchanged encrypted hashed expired min max"
    " minimum maximum field flag option argument parameter header input policy manager length authentication"
    " variable logout signup register registration column form page flow email name rotation"
)
_OTHER_LANGUAGES = word_set(
    "erforderlich falsch ungültig abgelaufen leer geheim gehasht obligatoire requis invalide vide expiré obligatorio"
    " obligatoria incorrecta requerida opcional segura"
    " obrigatória incorreta inválida obbligatoria errata verplicht wymagane"
)
_DESCRIPTIONS |= _OTHER_LANGUAGES
_KNOWN = _TYPES_AND_CONSTANTS | _PLACEHOLDERS | _ALGORITHMS_AND_SCHEMES | _SMALL_WORDS | _DESCRIPTIONS
_PUNCTUATION = ".,;:?!)]}"


class _CharacterKinds(dict[int, str | None]):
    """A table for `str.translate` that gives d for a digit, u for upper case and l for lower, and drops the rest."""

    def __missing__(self, code: int) -> str | None:
        character = chr(code)
        kind = "d" if character.isdigit() else "u" if character.isupper() else "l"
        self[code] = kind if character.isalnum() else None
        return self[code]


_KINDS = _CharacterKinds()


def trimmed(word: str) -> str:
    """Return the word without the punctuation of the text around it."""
    word = word.rstrip(".,;:")
    for opening, closing in ("()", "{}", "[]"):
        word = word if opening in word else word.rstrip(closing)
    return word


def is_small_word(word: str) -> bool:
    return word.lower() in _SMALL_WORDS


def starts_a_description(word: str) -> bool:
    """Return whether the word describes a password in another language, where the rest would pass for one."""
    return word.lower() in _OTHER_LANGUAGES


def is_known_word(word: str) -> bool:
    return word.lower().rstrip(_PUNCTUATION) in _KNOWN


def is_literal(value: str) -> bool:
    """Return whether the value is anything but a reference, a placeholder, a path, a type or an algorithm."""
    bare = value.rstrip(_PUNCTUATION)
    if len(bare) < 3 or _REFERENCE.fullmatch(value) or _REFERENCE.fullmatch(bare):
        return False
    parts = re.split(r"[\s_|/-]+|with", _TERM_WITH_DIGITS.sub(" ", bare).lower())
    # `my_secret_pass` is someone's password, though each part is a known word.
    known = _KNOWN if len(parts) == 1 else _TYPES_AND_CONSTANTS | _ALGORITHMS_AND_SCHEMES | _DESCRIPTIONS
    return not all(part in known for part in parts if part)


def is_expression(value: str) -> bool:
    """Return whether the value is a call, an index or an attribute."""
    has_its_form = bool(_EXPRESSION.fullmatch(value.rstrip(".,;:}")))
    return has_its_form and not _changes_often(re.split(r"[(\[<]", value)[0])


def is_chosen(value: str) -> bool:
    """Return whether the value is a literal that is no part of the sentence around it."""
    word = value.rstrip(_PUNCTUATION)
    is_inflected = word.isalpha() and _INFLECTED.search(word[-5:])
    return len(word) >= 5 and is_literal(value) and not (is_inflected or is_expression(value))


def is_second_of_a_pair(value: str) -> bool:
    """Tell "log in as qa / marmalade" from "the login / settings pages"."""
    word = value.rstrip(_PUNCTUATION)
    is_ordinary = word.isalpha() and (len(word) < 7 or word.endswith(("s", "tion", "ment", "ity")))
    return is_chosen(value) and not is_ordinary


def is_password_like(value: str) -> bool:
    """Return whether the value is letters with digits or symbols, in no form that explains them."""
    word = value.rstrip(".,;:?)")
    if len(word) < 6 or word.isalpha() or not any(map(str.isalpha, word)):
        return len(word) >= 10 and is_random(word) and is_literal(word)
    if _NO_PASSWORD_FORM.fullmatch(word.rstrip("!")) or not is_literal(word) or is_expression(value):
        return False
    rest = _VERSION_IN_A_NAME.sub("", _TERM_WITH_DIGITS.sub("", word))
    return any(map(str.isdigit, rest)) or bool(_SYMBOL.search(rest.strip("*").rstrip("!")[1:]))


def is_surely_password(value: str) -> bool:
    """Return whether the value is a password even though the label near it does not point at it."""
    has_both_cases = value not in (value.lower(), value.upper())
    digits = sum(map(str.isdigit, value))
    if _SYMBOL.search(value):
        has_signs = has_both_cases or digits > 0
    else:  # Unlike "Safari17".
        has_signs = has_both_cases and (digits > 2 or _changes_often(value))
    return len(value) >= 8 and has_signs and not _STRUCTURE.search(value) and is_password_like(value)


def is_generated(value: str) -> bool:
    """Return whether the value is so like a generated password that it needs no label at all."""
    is_escaped = len(_PERCENT_ESCAPE.findall(value)) == len(_SYMBOL.findall(value))
    is_mixed = any(map(str.isdigit, value)) and _changes_often(value)
    return is_mixed and not is_escaped and is_surely_password(value)


def is_key(value: str) -> bool:
    """Return whether a machine made the value: hex, a UUID, groups as in a licence, or random letters and digits."""
    word = value.rstrip(_PUNCTUATION)
    if len(word) < 10 or " " in word or "\\" in word or (word.isalpha() and word.islower()):
        return False
    if not is_literal(word) or is_expression(value):
        return False
    if _HEX.fullmatch(word):
        return any(map(str.isalpha, word))
    if "/" in word:
        return is_random(word)
    runs = [word] if _GROUPS.fullmatch(word) else _UNBROKEN.findall(word)
    shapes = (_TERM_WITH_DIGITS.sub("", run).translate(_KINDS) for run in runs)
    return any(sum(map(shape.count, ("du", "dl", "ud", "ld"))) >= 4 for shape in shapes) or is_random(word)


def is_random(value: str) -> bool:
    """Return whether the value is random text, unlike names and paths, which are mostly words."""
    if value.islower() or not _changes_often(value):
        return False
    parts = re.split(r"[/_=-]", value)
    if sum(len(part) > 2 and part.isalpha() and part.islower() for part in parts) > 1:
        return any(len(part) >= 16 and is_random(part) for part in parts)
    rest = _WORD_IN_A_NAME.sub(_unless_pronounceable, _TERM_WITH_DIGITS.sub("", value))
    return len(rest.translate(_KINDS)) >= 0.35 * len(value.translate(_KINDS))


def _unless_pronounceable(word: re.Match[str]) -> str:
    return "" if 4 * sum(map(word[0].lower().count, "aeiouy")) >= len(word[0]) else word[0]


def _changes_often(value: str) -> bool:
    """Return whether the value keeps switching between digits, upper case and lower case."""
    kinds = value.translate(_KINDS)
    changes = sum(map(kinds.count, ("du", "dl", "ud", "ld", "lu")))
    return len(kinds) >= 8 and "u" in kinds and "l" in kinds and changes >= 0.25 * len(kinds)
