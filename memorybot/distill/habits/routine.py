"""Tells the loop that ends any piece of work (format, lint, test, commit, push, open a PR) from a procedure."""

import re

from memorybot.shell import Command, names
from memorybot.text import CODE_SPAN
from memorybot.wording import terms

# The fewest that make a procedure.
STEPS = 3

_CHECKS = re.compile(
    r"test|spec\b|lint|fmt|format|check|verify|\b(?:vet|clippy|tsc|mypy|pyright|ruff|black|biome|prettier|jest"
    r"|rubocop|tox|pre-commit|ci|e2e|fix|cov\w*)\b"
)
_BUILDS = re.compile(r"\b(?:build|compile|install|sync|tidy|clean)\b|^(?:make|yarn)$")
_GIT_LOOP = names(
    "add checkout cherry-pick commit fetch merge mv pull push rebase reset restore rm stash switch"
)
_PLUMBING = names(". cp curl echo ln mv printf source")
_INTERPRETERS = names("bash node perl python python3 ruby sh")
_LOOP_WORDS = terms(
    """branch build change changes check ci clean code comment comments commit committed description diff draft edit
    error errors fail failing failures file files fix format formatter gh git green implement issue lint linter
    main merge message pass passes pr push read remote review run stage status suite summary test title typecheck
    update upstream origin wait"""
)
_VERBS = names(
    """add announce append apply archive ask attach back build bump call change check checkout clean clear clone
    close commit compare compile configure confirm connect convert copy create cut declare define delete deploy
    disable do document download drain draft drop dump edit enable ensure execute export extract fetch fill find
    flush generate get go grab implement import include insert install launch link list load log look make mark
    merge migrate move name note notify open pack package paste pick pin post promote publish pull push put read
    rebase rebuild record redeploy refresh regen regenerate register release reload remove rename replace rerun
    reset restart restore review revoke roll rotate run save scaffold scale seed send set ship sign snapshot start
    stop submit switch sync tag take tell test translate trigger turn update upgrade upload use validate verify
    wait watch wire write"""
)
_TOOL = (
    r"(?:bun|cargo|cd|docker|gh|git|helm|kubectl|npm|npx|pnpm|poetry|python3?|terraform|uv|yarn"
    r"|make(?! (?:sure|an?|the|it|this|them)\b)) [\w.-]"
)
_COMMAND = re.compile(rf"`[\w./-]+[ /]|\./|{_TOOL}")
_CONCRETE = re.compile(rf"`|\b{_TOOL}|\w/\w+/|\w\w\.[a-z]{{2,6}}\b")
# Any other word that is followed by "the" is taken for a verb.
_TAKES_OBJECT = re.compile(
    r"(?!(?:about|after|al[ls]o?|and|are|a[st]|because|before|both|but|by|can|did|does|during|for|from|had|has|have"
    r"|here|hey|hi|how|i[fns]|like|maybe|not|now|o[fnr]|ok|okay|once|only|since|so|sorry|thanks|that|then|to|today"
    r"|under|unless|until|was|were|wh\w+|will|with|without|yes|\w+ly|\w+ing|\w+ed)\b)[a-z]+ (?:the|an?|its|our) "
)
_FIRST_WORD = re.compile(
    r"(?:(?:and|then|also|please|just|now|finally|first|next|you|we|always),? )*(?:re-)?([a-z]+)\b"
)


def is_order(step: str) -> bool:
    """Whether it tells the agent to do something."""
    word = _FIRST_WORD.match(step.lower())
    is_verb = word and (word[1] in _VERBS or _TAKES_OBJECT.match(step.lower(), word.start(1)))
    return not step.endswith("?") and bool(is_verb or is_command(step))


def is_command(step: str) -> bool:
    return bool(_COMMAND.match(step))


def is_concrete(step: str) -> bool:
    """Whether it names a command or a file."""
    return bool(_CONCRETE.search(step))


def is_loop(command: Command) -> bool:
    head = command.head
    if command.program == "git":
        return len(head) == 1 or (
            head[1] in _GIT_LOOP and not any("tags" in each for each in command.switches)
        )
    if command.program == "gh":
        return head[1:2] in (("pr",), ("api",), ("run",), ("issue",), ("auth",))
    if command.program in _PLUMBING or "".join(head[-1:]) in _INTERPRETERS:
        return True
    if head[1:2] == ("git",):  # Behind a wrapper.
        return is_loop(Command(command.text, command.call[1:]))
    return command.only_looks or bool(_CHECKS.search(" ".join(head)))


def is_build(command: Command) -> bool:
    return bool(_BUILDS.search(" ".join(command.head)))


def is_loop_step(step: str) -> bool:
    """For a step in a person's words."""
    spans = [span.strip("`") for span in CODE_SPAN.findall(step)]
    if commands := [Command(each, tuple(each.split())) for each in spans if " " in each.strip()]:
        return all(is_loop(each) or is_build(each) for each in commands)
    said = terms(step) - {"run"}
    return 2 * len(said & _LOOP_WORDS) >= len(said)
