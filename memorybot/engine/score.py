"""Scores how likely a message is to hold a lesson, from 0 to 1. It ranks; it is not a probability.

A message that is a plain rule scores highest. The rest are ranked by a sum of cues, whose weights are set by
judgement, and not fitted.
"""

import math
import re

from memorybot.engine.pasted import own_sentences
from memorybot.engine.plain_rules import LASTING, any_of, opens_like_a_rule, plain_rules

# From this score a message is proposed as it was typed.
EXPLICIT = 0.7
# From this one it is a candidate. About a tenth of turns reach it.
CANDIDATE = 0.08

_INSTRUCTION_FILE = any_of(
    r"""(?:c[laudeo]{4,6}|ag[ents]{3,4}|gemini|skill)(?:\.local)?[._]?md your_(?:memory|instructions) cursor_?rules
    copilot.instructions"""
)
_MAY_BE_LASTING = any_of(
    """from_here_on moving_forward for_future_reference henceforth
    (?:in|for)_(?:the_)?future next_time (?:in|for)_this_(?:repo(?:sitory)?|project|codebase|monorepo) in_general
    (?:i|we)(?:'ve|_have)?(?:_already)?_(?:told_you|keep_telling_you|said|agreed) how_many_times
    (?:our|the|team)_(?:rule|convention|policy)_is (?:rule|convention)(?=:) remember(?=:|_th)
    (?:keep|bear)_in_mind in_(?:our|the_whole)_(?:repo|project|codebase|team) rule_of_thumb by_convention
    did(?:n't|_not)_(?:i|we)_(?:tell_you|say|agree)"""
)
_PRACTICE_VERB = any_of(
    """add amend branch bump commit deploy do document edit follow force-push format import indent install
    keep lint merge mock name open pin prefer prefix publish push put rebase release require review run ship
    sign squash suffix support tag target test use write"""
)
_PROCESS_NOUN = any_of(
    """branch(?:es)? changelogs? changesets? comments? commits? dependencies docs docstrings? documentation
    imports? migrations? prs? pull_requests? releases? secrets? tests?"""
)
_TOOL = any_of(
    r"""p?npm npx yarn bun deno pip uv poetry pipenv conda cargo clippy rustfmt gofmt golangci-lint gradle maven
    bazel cmake nix docker podman kubectl helm terraform pulumi ansible argo(?:cd)? turborepo nx lerna vite webpack
    esbuild jest vitest mocha cypress playwright pytest unittest rspec minitest junit testify phpunit xunit eslint
    prettier biome oxlint ruff flake8 mypy pyright rubocop ktlint swiftlint tailwind shadcn zod redux zustand axios
    lodash prisma drizzle sqlalchemy alembic flyway pydantic httpx structlog loguru tokio serde anyhow postgres\w*
    mysql sqlite redis jira renovate dependabot changesets husky lefthook semver conventional_commits typescript
    (?:camel|pascal|snake|kebab).?case tabs utc"""
)

_STRONG, _CLEAR, _FAIR, _WEAK = 2.0, 1.5, 1.0, 0.5
_NOT_ASKING = r"(?<!can )(?<!could )(?<!should )(?<!do )(?<!if )(?<!did )"
_CUES = (
    # It is meant to last.
    (_STRONG, rf"\b{_INSTRUCTION_FILE}\b|\b(?:update|add|fix|create)\b.{{0,30}}\bskill\b"),
    (_STRONG, rf"\b(?:{LASTING}|{_MAY_BE_LASTING})\b"),
    (_STRONG, r"(?:^|[,:] |\b(?:we|you|should|must|and|please|to) )(?:always|never)\b(?! mind)"),
    (_FAIR, r"\b(?:remember|don't forget|note (?:this|that)|make a note|fyi|for the record)\b"),
    (_WEAK, r"\b(?:always|never|whenever|(?:every|each|any) time|unless|everywhere|usually|normally)\b"),
    # It reproaches, forbids or corrects.
    (
        _CLEAR,
        r"\b(?:why (?:did|didn't|are|would|do) you|you (?:forgot|keep|didn't|did not|missed|should have|shouldn't)"
        r"|i (?:did not|didn't|never) (?:say|ask|tell|want)|i (?:told|asked) you|(?:i|we) said|didn't (?:i|we))\b",
    ),
    (
        _FAIR,
        r"(?<!\bi )\b(?:don't|do not|(?:we|let's) not|shouldn't|should not|avoid|stop \w+ing)\b"
        r"(?! (?:worry|know|think|have|see|need))",
    ),
    (_WEAK, r"^(?:no+|nope|wrong|stop)\b|\bthat's (?:not|wrong)\b"),
    (
        _WEAK,
        r"\b(?:instead|rather than|prefer|is called|no longer|any ?more|keep (?:it|them|using))\b|, not \w",
    ),
    # It says how things are done here, and why.
    (_CLEAR, r"\b(?:intentional(?:ly)?|on purpose|by design|deliberate(?:ly)?|that's why|the reason)\b"),
    (_FAIR, rf"{_NOT_ASKING}\bwe (?:(?:only|also|don't|do not|usually) )?{_PRACTICE_VERB}\b"),
    (_FAIR, r"\bour \w|\bwe(?:'re| are) (?:in|on|using)\b"),
    (
        _FAIR,
        r"\b(?:convention|polic[yi]|principle|guideline|standard|terminology|naming|idiomatic|consisten)",
    ),
    (_FAIR, r"(?:^|\b(?:we|you|to|please|just|should) )use\b|\byou (?:can|need to|have to)\b"),
    (_FAIR, r"\b(?:make sure|ensure|important)\b|!!"),
    (_WEAK, r"\b(?:because|since|otherwise|so that)\b"),
    (_WEAK, r"(?<!^)\b(?:should|must|ha(?:ve|s) to|needs? to|supposed to)\b(?! (?:we|i)\b)"),
    # It is about tools or process.
    (_WEAK, rf"\b{_TOOL}\b|\bgitignore|`[a-z]+ [^`]+`"),
    (_WEAK, rf"\b(?:{_PROCESS_NOUN}|amend|lint\w*|logging|issues?|tickets?)\b"),
    # It wonders, asks, or is about the task in hand.
    (-_WEAK, r"\b(?:maybe|perhaps|not sure|i wonder|i guess|what if|idk)\b"),
    (-_WEAK, r"^(?:what|where|which|how|is|are|does|do we|did|should (?:we|i))\b"),
    (-_WEAK, r"\b(?:for now|yet|this time|right now)\b|https?://"),
    (-_FAIR, r"\b(?:buttons?|pages?|modal|display\w*|click\w*|ui|icons?|screen\w*|tab)\b"),
)
# In ASCII, so that a file's name is found in a script that puts no spaces around it.
_FLAGS = re.IGNORECASE | re.MULTILINE | re.ASCII
_PATTERNS = [(re.compile(cue, _FLAGS), weight) for weight, cue in _CUES]
_NAMES_INSTRUCTION_FILE = re.compile(rf"\b{_INSTRUCTION_FILE}\b", _FLAGS)
_LOST_APOSTROPHE = re.compile(r"\b(don|didn|doesn|shouldn)t\b", _FLAGS)
# Cues pile up by chance in a long message, and a rule does not fit in a very short one.
_USUAL_LENGTH = 160
_SHORT_MESSAGE = 400
_MIDPOINT = 3.0


def score(message: str) -> float:
    """Return a score that is at least `EXPLICIT` only for a message of plain rules."""
    cues = cue_score(message)
    return round(EXPLICIT + (1 - EXPLICIT) * cues, 4) if plain_rules(message) else cues


def cue_score(message: str) -> float:
    """Return a score below `EXPLICIT`, from the cues in the person's own sentences."""
    own = _LOST_APOSTROPHE.sub(r"\1't", "\n".join(own_sentences(message)).replace("\u2019", "'"))
    is_rule_like = opens_like_a_rule(message)
    total = sum(weight for cue, weight in _PATTERNS if cue.search(own)) + _WEAK * is_rule_like
    size = math.log(max(len(message), 1) / _USUAL_LENGTH)
    total -= size if size > 0 else -size / 10
    cues = round((EXPLICIT - 0.01) / (1 + math.exp(_MIDPOINT - total)), 4)
    names_file = len(message) <= _SHORT_MESSAGE and _NAMES_INSTRUCTION_FILE.search(own)
    return max(cues, CANDIDATE) if is_rule_like or names_file else cues
