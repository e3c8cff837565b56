"""Puts a failed request to a provider in words that a user can act on, and tells whether it may be billed."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, Self

from memorybot.config import in_actions, user_file, variable
from memorybot.errors import MemorybotError
from memorybot.records import Usage
from memorybot.text import cut_middle, one_line

# A reply that is "too_long" was cut off. A prompt that is "too_large" was turned down unread.
FailureKind = Literal[
    "busy", "timeout", "unreachable", "junk", "filtered", "too_long", "too_large", "refused"
]

_WORD = re.compile(r"\w+")
# A message echoes the prompt if they share this many words in a row.
_ECHO_WORDS = 4
_CLASS_NAMES = re.compile(r"\b(?:litellm\.)?\w{1,40}(?:Error:|Exception -) ")
# Providers' own codes and fixed messages, for what litellm takes for an ordinary bad request or rate limit.
_FLAGGED = re.compile(r'"flagged_input"|input was flagged|"code": ?"content_filter"|safety system')
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|Key limit exceeded")
_RETRY_DELAY = re.compile(r'"retryDelay": ?"(\d+(?:\.\d+)?)s"')
# A gateway gave up on a model that may have gone on working.
_GATEWAY_FAILURES = (408, 502, 504, 520, 524)


class ModelError(MemorybotError):
    """A failed call. `used` is what it used, or None if that is not known."""

    def __init__(self, kind: FailureKind, cause: str, remedy: str, retry_after: float = 0) -> None:
        remedy += (
            " Nothing collected is lost. To use the builtin engine instead, set MEMORYBOT_MODEL=builtin."
        )
        if not (variable("MEMORYBOT_MODEL") or in_actions()):
            remedy += f" This model is remembered in {user_file()}; delete that file to choose again."
        super().__init__(cause, remedy)
        self.kind = kind
        self.is_transient = kind in ("busy", "timeout", "unreachable", "junk")
        self.retry_after = retry_after
        self.used: Usage | None = Usage(calls=1)

    def having_used(self, used: Usage | None) -> Self:
        self.used = used
        return self


def filtered(model: str) -> ModelError:
    return ModelError("filtered", f"{model}'s content filter declined the request.", "Choose another model.")


def too_long(model: str) -> ModelError:
    return ModelError(
        "too_long",
        f"{model} ran out of tokens before it finished its reply.",
        "Choose a model that reasons less, or has a larger context.",
    )


def without_echo(message: str, prompt: str) -> str:
    """Return a provider's message up to where it shows the request or reply. A job's log may be public."""
    message = one_line(message).partition("failed_generation")[0]
    asked, words = _WORD.findall(prompt), list(_WORD.finditer(message))
    phrases = {tuple(asked[start : start + _ECHO_WORDS]) for start in range(len(asked))}
    for start in range(len(words) - _ECHO_WORDS + 1):
        if tuple(word[0] for word in words[start : start + _ECHO_WORDS]) in phrases:
            return cut_middle(f"{message[: words[start].start()]}[...]", 300)
    return cut_middle(message, 300)


def diagnose(
    error: Exception, model: str, prompt: str, timeout: float, scrub: Callable[[str], str]
) -> ModelError:
    """Explain an exception that litellm raised."""
    status, kinds, response = _status(error), _class_names(error), _error_response(error)
    message = _CLASS_NAMES.sub("", str(error).partition("Traceback")[0])
    said = without_echo(scrub(_without_keys(message)), prompt)
    whole = one_line(f"{message} {response.text if response is not None else ''}")
    if status == 401:  # The provider's own words may repeat a part of the key.
        return ModelError("refused", f"The key for {model} was refused (401).", "Check the key.")
    if _lacks_azure_key(error):
        cause = f"{model} needs a key, and AZURE_API_KEY is not set, or is empty."
        return ModelError("refused", cause, "Set it, or sign in with Microsoft Entra ID.")
    if "ContentPolicyViolationError" in kinds or (status in (400, 403) and _FLAGGED.search(whole)):
        return filtered(model)
    if "ContextWindowExceededError" in kinds or status == 413:
        return ModelError(
            "too_large", f"The request does not fit {model}: {said}", "Give it a larger context."
        )
    if status == 402 or _NO_CREDIT.search(whole):
        return ModelError(
            "refused",
            f"The account for {model} has no credit left: {said}",
            "Add credit with the provider, or raise the key's spending limit.",
        )
    if status == 403:
        return ModelError(
            "refused",
            f"Access to {model} was denied (403): {said}",
            "Check that the account may use this model, from this network and region.",
        )
    if "Timeout" in kinds:
        return ModelError(
            "timeout",
            f"{model} timed out: no reply in {timeout:g} seconds.",
            "Run this again, or raise `timeout` in .memorybot.toml.",
        )
    if "APIConnectionError" in kinds or "Connection error" in said:
        remedy = "Check the network and MEMORYBOT_API_BASE."
        return ModelError("unreachable", f"{model} could not be reached: {said}", remedy)
    if status == 429 or status >= 500:
        header = response.headers.get("retry-after", "") if response is not None else ""
        delay = header if header.isdecimal() else next(iter(_RETRY_DELAY.findall(whole)), 0)
        return ModelError("busy", f"{model} failed ({status}): {said}", "Try again later.", float(delay))
    remedy = "Check the model's name and MEMORYBOT_API_BASE."
    return ModelError("refused", f"{model} refused the request: {said}", remedy)


def may_be_billed(error: Exception) -> bool:
    """Return False only if the request never arrived, or the provider turned it down."""
    if (response := _error_response(error)) is not None:
        return response.status_code in _GATEWAY_FAILURES
    if _class_names(error) & {"ConnectError", "ConnectTimeout"} or _lacks_azure_key(error):
        return False
    return _status(error) not in (400, 401, 402, 403, 404, 429)


def _lacks_azure_key(error: Exception) -> bool:
    """Return whether Azure's client has tried all its ways to sign in, and found none."""
    return getattr(error, "llm_provider", None) == "azure" and "Missing credentials" in str(error)


def _status(error: Exception) -> int:
    return getattr(error, "status_code", None) or 0


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        yield cause
        seen.append(cause)
        cause = cause.__cause__ or cause.__context__


def _class_names(error: Exception) -> set[str]:
    """Return the class names of an error and its causes. Each provider's client has classes of its own."""
    return {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}


def _error_response(error: Exception) -> Any:
    """Return what the server really sent. litellm's own exceptions carry a made-up response."""
    for cause in _causes(error):
        if type(cause).__name__.endswith("HTTPStatusError"):
            return getattr(cause, "response", None)
    return None


def _without_keys(message: str) -> str:
    for name, value in os.environ.items():
        # A shorter value is a placeholder for a server that needs no key.
        if name.endswith("_API_KEY") and len(value) >= 8:
            message = message.replace(value, "[key]")
    return message
