"""How a call to a model fails, whoever serves it."""

import re
from typing import Literal, Self

from memorybot.config import in_actions, user_file, variable
from memorybot.errors import MemorybotError
from memorybot.records import Usage
from memorybot.text import cut_middle, one_line

# A reply that is "too_long" was cut off. A prompt that is "too_large" was turned down unread.
FailureKind = Literal[
    "busy", "timeout", "unreachable", "junk", "filtered", "too_long", "too_large", "refused"
]

_WORD = re.compile(r"\w+")
# So many words in a row that the prompt has too.
_ECHO = 4
_OR_BUILTIN = "To use the builtin engine instead, set MEMORYBOT_MODEL=builtin"


class ModelError(MemorybotError):
    """`used` is what the failed call used, or None if that is not known."""

    def __init__(self, kind: FailureKind, cause: str, remedy: str, retry_after: float = 0) -> None:
        super().__init__(cause, f"{remedy} Nothing collected is lost. {_or_builtin()}")
        self.kind = kind
        self.passing = kind in ("busy", "timeout", "unreachable", "junk")
        self.retry_after = retry_after
        self.used: Usage | None = Usage(calls=1)

    def having_used(self, used: Usage | None) -> Self:
        self.used = used
        return self


def _or_builtin() -> str:
    if variable("MEMORYBOT_MODEL") or in_actions():
        return f"{_OR_BUILTIN}."
    return f"{_OR_BUILTIN}. This model is remembered in {user_file()}; delete that file to choose again."


def filtered(model: str) -> ModelError:
    return ModelError("filtered", f"{model}'s content filter declined the request.", "Choose another model.")


def too_long(model: str) -> ModelError:
    return ModelError(
        "too_long",
        f"{model} ran out of tokens before it finished its reply.",
        "Choose a model that reasons less, or has a larger context.",
    )


def repeatable(message: str, prompt: str) -> str:
    """A provider's message, up to where it shows the request or the reply. A job's log may be public."""
    message = one_line(message).partition("failed_generation")[0]
    asked, words = _WORD.findall(prompt), list(_WORD.finditer(message))
    phrases = {tuple(asked[start : start + _ECHO]) for start in range(len(asked))}
    for start in range(len(words) - _ECHO + 1):
        if tuple(each[0] for each in words[start : start + _ECHO]) in phrases:
            return cut_middle(f"{message[: words[start].start()]}[...]", 300)
    return cut_middle(message, 300)
