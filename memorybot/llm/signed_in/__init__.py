"""Sends requests through the user's own signed-in Claude Code or Codex, used as a model and nothing more."""

import subprocess
import threading
from collections.abc import Callable

from pydantic import BaseModel

from memorybot.llm.cost import ASSUMED, Completion, most_input_tokens, tokens_or_estimate
from memorybot.llm.failure import ModelError
from memorybot.llm.signed_in.claude import Claude
from memorybot.llm.signed_in.codex import Codex
from memorybot.llm.signed_in.failure import explain
from memorybot.llm.signed_in.process import (
    REPLY_TOKENS,
    CliAnswer,
    CliError,
    CliQuestion,
    Launcher,
    Login,
    Program,
    locate,
)
from memorybot.records import Usage

_PREAMBLE_TOKENS = 1000
# No model that either CLI offers has less.
_CONTEXT = 128_000


def installed_clis() -> list[Program]:
    """Return the CLIs that are on PATH, without starting any."""
    return [program for program in (Claude.program, Codex.program) if locate(program)]


class CliProvider:
    """Calls models through a CLI. None knows what is billed, so without a subscription a cost is assumed."""

    def __init__(self, timeout: float, scrub: Callable[[str], str]) -> None:
        self._timeout = timeout
        self._scrub = scrub
        self._launcher = Launcher(timeout)
        self._clis: dict[str, Claude | Codex] = {
            "claude-cli": Claude(self._launcher),
            "codex-cli": Codex(self._launcher),
        }
        self._logins: dict[Claude | Codex, Login] = {}
        self._lock = threading.Lock()

    def reply_limit(self, model: str) -> int:
        return REPLY_TOKENS

    def context(self, model: str) -> int:
        return _CONTEXT

    def worst_case(self, model: str, prompt: str, schema: type[BaseModel]) -> Usage:
        read = _PREAMBLE_TOKENS + most_input_tokens(prompt, schema)
        most = self._cli(model).allowance + ASSUMED.of(read, REPLY_TOKENS)
        usage = Usage(calls=1, input_tokens=read, output_tokens=REPLY_TOKENS, cost=None)
        return usage.but(assumed_cost=most) if self._login(model).is_billed else usage

    def complete(self, model: str, prompt: str, schema: type[BaseModel]) -> Completion:
        login = self._login(model)
        question = CliQuestion(model.partition("/")[2], prompt, schema.model_json_schema())
        try:
            answer = self._cli(model).ask(question, login)
        except (CliError, subprocess.TimeoutExpired) as error:
            failure = self._explain(error, model, prompt)
            used = error.used if isinstance(error, CliError) else None
            if used and (used.estimate or used.output_tokens):
                failure.having_used(self._used(model, prompt, schema, used))
            elif failure.kind == "timeout" or (login.is_billed and failure.kind != "too_large"):
                failure.having_used(None)
            raise failure from error
        return Completion(answer.text, self._used(model, prompt, schema, answer))

    def _used(self, model: str, prompt: str, schema: type[BaseModel], answer: CliAnswer) -> Usage:
        read = tokens_or_estimate(answer.input_tokens, prompt)
        written = tokens_or_estimate(answer.output_tokens, answer.text)
        usage = Usage(calls=1, input_tokens=read, output_tokens=written, cost=None)
        if not self._login(model).is_billed:
            return usage
        assumed = answer.estimate or ASSUMED.of(answer.input_tokens, answer.output_tokens)
        return usage.but(assumed_cost=assumed or self.worst_case(model, prompt, schema).assumed_cost)

    def _cli(self, model: str) -> Claude | Codex:
        return self._clis[model.partition("/")[0]]

    def _login(self, model: str) -> Login:
        cli = self._cli(model)
        with self._lock:
            if cli not in self._logins:
                try:
                    self._logins[cli] = cli.login()
                except (CliError, subprocess.TimeoutExpired) as error:
                    raise self._explain(error, model, "") from error
            return self._logins[cli]

    def _explain(self, error: CliError | subprocess.TimeoutExpired, model: str, prompt: str) -> ModelError:
        if isinstance(error, CliError):
            return explain(error, model, prompt, self._cli(model).program, self._scrub)
        return ModelError(
            "timeout",
            f"{model} timed out: no reply in {self._timeout:g} seconds.",
            "Check the network and run this again, or raise `timeout` in .memorybot.toml.",
        )

    def interrupt(self) -> None:
        self._launcher.interrupt()
