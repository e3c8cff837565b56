"""What goes to a CLI and what comes back, with its failures put in words that a user can act on."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from memorybot.llm.failure import FailureKind, ModelError, filtered, repeatable, too_long
from memorybot.text import one_line

# In place of the CLI's own system prompt, which is thousands of tokens about coding.
INSTRUCTIONS = "Answer the request from its own text alone, in the required JSON format."
# The most that a paid call may write, where the CLI takes a limit. Otherwise it is an allowance.
REPLY_TOKENS = 8192

_TOO_OLD = re.compile(r"unknown (option|command)|unexpected argument|unrecognized subcommand", re.I)
_LIMIT = re.compile(r"(hit|reached) your [\w -]{0,30}limit|limit reached|out of (credits|usage)", re.I)
_NO_CREDIT = re.compile(r"credit balance is too low|quota exceeded\. check your plan", re.I)
_TOO_LONG = re.compile(r"output token maximum|max_output_tokens", re.I)
_TOO_LARGE = re.compile(r"(prompt|input) is too long|ran out of room|exceeds the context window", re.I)
_SIGNED_OUT = re.compile(r"not logged in|/login|(log|sign) ?in again|authenticate|\b401\b", re.I)
_FILTERED = re.compile(r"flagged|usage polic|safety system|content.filter", re.I)
_UNREACHABLE = re.compile(r"connection|unable to connect|disconnected|error sending request", re.I)
_BUSY = re.compile(r"\b(429|5\d\d)\b|overloaded|high demand|at capacity|limiting requests", re.I)


@dataclass(frozen=True)
class Program:
    """`agent` is its name in sessions, and `maker` the company that it sends requests to."""

    command: str
    title: str
    sign_in: str
    api_provider: str
    agent: str
    maker: str

    @property
    def model(self) -> str:
        return f"{self.command}-cli"


@dataclass(frozen=True)
class Login:
    """It `is_billed` unless a subscription is known to pay. `withheld` are variables that hold keys."""

    is_billed: bool
    withheld: tuple[str, ...]


@dataclass(frozen=True)
class Question:
    """An empty `model` leaves the choice to the CLI."""

    model: str
    prompt: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Answer:
    """`estimate` is the CLI's own, in US dollars."""

    text: str
    input_tokens: int
    output_tokens: int
    estimate: float = 0


class CliError(Exception):
    """Holds the CLI's own words, which have not been redacted, and the kind and use if it told them."""

    def __init__(self, words: str, kind: FailureKind | None = None, used: Answer | None = None) -> None:
        super().__init__(words)
        self.kind = kind
        self.used = used


def explain(
    error: CliError, model: str, prompt: str, program: Program, scrub: Callable[[str], str]
) -> ModelError:
    whole = one_line(scrub(str(error)))
    said = repeatable(whole, prompt)
    if error.kind == "filtered":
        return filtered(model)
    if error.kind == "too_long" or _TOO_LONG.search(whole):
        return too_long(model)
    if _TOO_LARGE.search(whole):
        return ModelError(
            "too_large", f"The request does not fit {model}: {said}", "Set MEMORYBOT_CONTEXT to fewer tokens."
        )
    return _from_words(whole, said, model, program)


def _from_words(whole: str, said: str, model: str, program: Program) -> ModelError:
    """Return the failure that the CLI's `whole` message tells of. `said` is the part that may be shown."""
    if _NO_CREDIT.search(whole):
        return ModelError(
            "refused", f"The account for {model} has no credit left: {said}", "Add credit with the provider."
        )
    if _TOO_OLD.search(whole):
        return ModelError(
            "refused",
            f"{program.title} is too old to run with its tools and hooks off: {said}",
            f"Update it, with `{program.command} update` or your package manager.",
        )
    if _LIMIT.search(whole):
        return ModelError(
            "refused",
            f"{program.title} has reached your plan's usage limit: {said}",
            "Replies so far are cached: run again once the limit resets.",
        )
    if _SIGNED_OUT.search(whole):  # Its own words may repeat a key.
        return ModelError(
            "refused",
            f"{program.title} is not signed in, or its login was refused.",
            f"Run `{program.sign_in}`. To pay with an API key instead, within max_cost,"
            f" set MEMORYBOT_MODEL to {program.api_provider}/NAME.",
        )
    if _FILTERED.search(whole):
        return filtered(model)
    if _BUSY.search(whole):
        return ModelError("busy", f"{model} failed: {said}", "Try again later.")
    if _UNREACHABLE.search(whole):
        return ModelError("unreachable", f"{model} could not be reached: {said}", "Check the network.")
    return ModelError(
        "refused",
        f"{model} failed: {said}",
        f"Check the model's name, and that `{program.command}` works by itself.",
    )
