"""Compares short rules by their words, keeping track of what each one forbids.

Overlap alone cannot tell "use pnpm, never npm" from its reverse, so a term carries a sign.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

import snowballstemmer

from memorybot.text import CODE_SPAN

# Besides function words: verbs and emphasis that people swap freely when they restate a rule.
_FILLER = frozenset(
    """a about after again all also always an and any anymore are as at be because been before being by can
    could did do does doing each ever every for from had has have here i if in instead into is it its just
    let me must my need needs of on or our please rather really shall should so sure than that the their them
    then there these they this those to us via want was we were when whenever which while will with without
    would you your
    add added adding create created creating ensure generate include make makes making open opened opening
    prefer use used uses using write writing""".split()  # noqa: SIM905
)
_NEGATIONS = frozenset(
    "never not no dont doesnt cant cannot mustnt shouldnt avoid stop forbidden".split()  # noqa: SIM905
)
_ALIASES = {
    "prs": "pr",
    "docs": "doc",
    "documentation": "doc",
    "repository": "repo",
    "env": "environment",
    "deps": "dependency",
    "modify": "edit",
    "touch": "edit",
    "db": "database",
    "configuration": "config",
    "directory": "folder",
    "dir": "folder",
    "vars": "variable",
    "indentation": "indent",
    "formatter": "format",
    "linter": "lint",
}
# Of each kind a project picks one, so to ask for one is to turn down the others.
# After the colon are words that only say what the kind is for.
_RIVALS = (
    "npm pnpm yarn bun: package manager install dependency run script command",
    "pip uv poetry pipenv pdm conda: python package manager install dependency",
    "maven gradle bazel: build",
    "webpack vite rollup parcel: build bundle bundler",
    "jest vitest mocha jasmine: test unit runner framework run",
    "pytest unittest: test unit runner framework run",
    "rspec minitest: test framework",
    "cypress playwright selenium: e2e browser test",
    "tabs spaces: indent code",
    "single double: quote string",
    "camelcase pascalcase snakecase kebabcase: name",
    "british american: english spelling",
)
# These rival each other only for one job: black and ruff can both run, and `main` and `develop` both exist.
_RIVALS_FOR = {
    "format": "black ruff yapf prettier biome dprint: code",
    "target": "main master develop dev trunk staging next: branch",
    "merge": "squash rebase: pr",
}
# Of a quantity, the last asked for replaces the one before.
_MEASURES = "space indent length width column character char coverage version python node java timeout port"
_LITERAL = re.compile(rf"({CODE_SPAN.pattern}|(?<!\S)--\w[\w-]*)")
_REASON = re.compile(r"(?<=\S)(?:,? because|, since|[,;] otherwise) .*", re.IGNORECASE)
_HOME = re.compile(r"(.+) (?:lives?|go(?:es)?|belongs?) (?:in|under) `?([\w.-]*/[\w./-]*?)/?`?\.?")
_CLAUSE_END = re.compile(r"[,;:.!?](?:\s|$)|\s(?:but|because|since|[-\u2013\u2014]+)\s|[()]")
# Scripts without spaces are compared a character at a time.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)(?<!vs\.)\s+")


@dataclass(frozen=True)
class Wording:
    """`words` are the `terms` and the filler too, which may be part of a command that lacks its backticks."""

    terms: frozenset[str]
    words: frozenset[str]
    forbidden: tuple[str, ...]
    order: frozenset[str]
    code: frozenset[str]


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    # A stemmer holds state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(_ALIASES.get(word, word)))


@lru_cache(maxsize=20_000)
def wording(text: str) -> Wording:
    plain = re.sub(r"['\u2019]s\b|['\u2019]", "", text.casefold())
    plain = re.sub(r"\b(prs?|requests?) (?:go |goes )?against\b", r"\1 target", plain)
    plain = re.sub(r"\b(camel|pascal|snake|kebab)[ _-]case\b", r"\1case", plain)
    terms: set[str] = set()
    forbidden: dict[str, None] = {}
    for clause in _clauses(plain):
        # "Never commit without tests" asks for tests; it does not forbid commits.
        can_negate = ("without", False) not in clause
        negated = False
        for word, is_literal in clause:
            if word in _NEGATIONS and not is_literal:
                negated = can_negate
            elif word not in _FILLER or is_literal:
                terms.add(_stem(word))
                if negated:
                    forbidden[_stem(word)] = None
    words = frozenset(terms.union(map(_stem, _WORD.findall(plain))))
    order = frozenset(re.findall(r"\b(?:before|after)\b", plain))
    return Wording(frozenset(terms), words, tuple(forbidden), order, frozenset(CODE_SPAN.findall(plain)))


def _clauses(plain: str) -> list[list[tuple[str, bool]]]:
    """Each word, and whether it is literal: `any` is no filler, and --no-verify forbids nothing."""
    clauses: list[list[tuple[str, bool]]] = [[]]
    for index, part in enumerate(_LITERAL.split(plain)):
        if index % 2:
            clauses[-1] += [(word, True) for word in _WORD.findall(part)]
            continue
        prose = re.sub(r"\bpull[ -]requests?\b", "pr", part)
        prose = re.sub(r"\b(?:instead of|rather than|renamed from|formerly)\b", "not", prose)
        if "prefer" in plain:
            prose = re.sub(r"\bover\b", "not", prose)
        first, *rest = ([(word, False) for word in _WORD.findall(each)] for each in _CLAUSE_END.split(prose))
        clauses[-1] += first
        clauses += rest
    return clauses


@lru_cache(maxsize=20_000)
def without_reason(rule: str) -> str:
    return _REASON.sub("", rule)


def terms(text: str) -> frozenset[str]:
    return wording(text).terms


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text.strip()) if sentence]


def added_sentences(old: str, new: str) -> str:
    """What a revised passage says that it did not."""
    return " ".join(each for each in sentences(new) if each not in sentences(old)) or new


def agree(first: Wording, second: Wording) -> bool:
    """Whether the two point the same way on the terms that they share."""
    if first.order and second.order and not first.order & second.order:
        return False
    shared = first.terms & second.terms
    ours, theirs = shared.intersection(first.forbidden), shared.intersection(second.forbidden)
    return bool(ours & theirs) or not (ours or theirs)


def says_all_of(whole: Wording, part: Wording) -> bool:
    """One missing word is forgiven in a long rule, unless it could be a different command or path."""
    missing = part.terms - whole.words
    forgiven = len(part.terms) >= 7 and not any(missing & terms(span) for span in part.code)
    return bool(part.terms) and len(missing) <= (forgiven and not missing & choices(part))


@lru_cache(maxsize=20_000)
def _kinds(rule: Wording) -> list[tuple[frozenset[str], frozenset[str]]]:
    """The sets of rivals that a rule could pick from, each with the words for its purpose."""
    listed = [*_RIVALS, *(kind for job, kind in _RIVALS_FOR.items() if _stem(job) in rule.terms)]
    return [(terms(rivals), terms(purpose)) for rivals, purpose in (kind.split(":") for kind in listed)]


def _numbers(rule: Wording) -> frozenset[str]:
    return frozenset(filter(str.isdecimal, rule.terms))


@lru_cache(maxsize=20_000)
def choices(rule: Wording) -> frozenset[str]:
    """The terms that a rival could take the place of."""
    return _numbers(rule).union(*(rivals & rule.terms for rivals, _ in _kinds(rule)))


def _picks_a_rival(first: Wording, second: Wording) -> bool:
    """ "Use pnpm" against "use yarn". Two bans never clash, nor do choices for different purposes."""
    ours, theirs = first.terms.difference(first.forbidden), second.terms.difference(second.forbidden)
    numbers = _numbers(first) | _numbers(second)
    for rivals, purpose in _kinds(first):
        if ours & rivals and theirs & rivals and not ours & theirs & rivals:
            return ours ^ theirs <= rivals | purpose | numbers
    is_measured = first.terms & terms(_MEASURES) and first.terms ^ second.terms <= numbers
    return bool(is_measured and (ours - theirs) and (theirs - ours))


def _names_another_home(first: str, second: str) -> bool:
    ours, theirs = _HOME.fullmatch(first), _HOME.fullmatch(second)
    if not ours or not theirs or terms(ours[1]) != terms(theirs[1]):
        return False
    return not (terms(ours[2]) <= terms(theirs[2]) or terms(theirs[2]) <= terms(ours[2]))


def _same_subject(first: Wording, second: Wording, share: float) -> bool:
    short, long = sorted((first, second), key=lambda each: len(each.terms))
    if len(short.terms) < 2:
        return bool(short.terms) and short.terms == long.terms
    return says_all_of(long, short) and len(short.terms) >= share * len(long.terms)


def _name_other_code(first: Wording, second: Wording) -> bool:
    """`make test` is not `make test-e2e`, but `pnpm lint` is `pnpm run lint`."""
    ours, theirs = ({terms(span) - {"run"} for span in each.code} for each in (first, second))
    return bool(ours and theirs) and not (ours <= theirs or theirs <= ours)


def same_rule(first: str, second: str) -> bool:
    ours, theirs = wording(without_reason(first)), wording(without_reason(second))
    if _name_other_code(ours, theirs):
        return False
    # Words added at the end qualify a prohibition; inside it they change it: "never [force] push to main".
    short, long = sorted((ours.forbidden, theirs.forbidden), key=len)
    same_ban = ours.terms == theirs.terms or set(short) == set(long[: len(short)])
    return same_ban and _same_subject(ours, theirs, 0.4) and agree(ours, theirs)


def opposite_rules(first: str, second: str) -> bool:
    """A narrower prohibition is an exception to a rule, not its opposite."""
    first, second = without_reason(first), without_reason(second)
    short, long = sorted((wording(first), wording(second)), key=lambda each: len(each.terms))
    if short.terms.isdisjoint(long.words) and not choices(short):
        return False
    if _picks_a_rival(short, long) or _names_another_home(first, second):
        return True
    # "Use ruff, not black" replaces "use black", although it says one thing more.
    replaces = bool(long.forbidden) and short.terms.issuperset(long.forbidden)
    if _name_other_code(short, long) and not replaces:
        return False
    return _same_subject(short, long, 0.65 if replaces else 0.8) and not agree(short, long)
