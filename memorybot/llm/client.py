"""Typed questions to a model: cached, logged, retried, capped and a few at a time."""

import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum
from functools import cache
from typing import TYPE_CHECKING, Protocol, TypeVar

from pydantic import BaseModel

from memorybot.config import Models, Settings, cli_of
from memorybot.errors import MemorybotError
from memorybot.llm.cost import ALL, Allowance, Budget, CapReached, Completion, UsageCounter
from memorybot.llm.failure import ModelError, too_long
from memorybot.llm.provider import Provider
from memorybot.llm.signed_in import CliProvider
from memorybot.records import ModelCall, StepUsage, Usage
from memorybot.text import count, fingerprint


class Unanswered(Enum):
    """Each value is a kind of failure, and is stored in the cache. What was `CAPPED` has not been asked."""

    DECLINED = "filtered"
    TOO_LONG = "too_long"
    MALFORMED = "junk"
    CAPPED = "capped"


_CAUSES = {
    Unanswered.DECLINED: "The model's content filter declined {}",
    Unanswered.TOO_LONG: "The model ran out of tokens on {}",
    Unanswered.MALFORMED: "The model kept replying in the wrong format to {}",
}


@dataclass(frozen=True)
class Skip:
    step: str
    why: Unanswered
    source: str


def describe_skips(skips: Sequence[Skip], name_sources: bool) -> list[str]:
    alike = Counter((each.step, each.why, each.source if name_sources else "") for each in skips)
    return [
        f"{_CAUSES[why].format(source or count(number, 'item'))}, so the {step} step went on without an answer."
        for (step, why, source), number in alike.items()
    ]


if TYPE_CHECKING:
    from tenacity import RetryCallState

Reply = TypeVar("Reply", bound=BaseModel)

_ATTEMPTS = 3
# In bytes. However large its context, a model overlooks more of a longer request.
LARGEST_REQUEST = 120_000
_SMALLEST_REQUEST = 6_000
_BYTES_A_TOKEN = 3
_REMINDER = "\n\nReply with one JSON object in the required format, and nothing else."


class CallStore(Protocol):
    def cached(self, key: str) -> str | None: ...
    def record(self, call: ModelCall) -> None: ...
    def add_replies(self, replies: Mapping[str, str]) -> None: ...

    def note_use(self, step: str, key: str) -> None: ...


@dataclass(frozen=True)
class ModelStep:
    """Its first call of a run may go beyond its `allowance`, so that every run gets somewhere."""

    name: str
    small: bool = False
    allowance: Allowance = ALL


class Client:
    """`scrub` redacts whatever is sent or logged; `progress` hears of each finished question; `run` marks the calls.

    `cap` is the one that has kept a question from being asked, if any has.
    """

    def __init__(
        self,
        models: Models,
        settings: Settings,
        log: CallStore,
        scrub: Callable[[str], str],
        progress: Callable[[str, int, int], None],
        run: str = "",
    ) -> None:
        self._run = run
        self.models = models
        self._concurrency = settings.concurrency
        self._log = log
        self._scrub = scrub
        self._progress = progress
        self._api = Provider(models, settings.timeout, scrub)
        self._cli = CliProvider(settings.timeout, scrub)
        self._budget = Budget(settings)
        self._meter = UsageCounter()
        self._failing = threading.Event()
        self._stopped_by: BaseException | None = None
        self._answered: set[tuple[str, type[BaseModel]]] = set()
        self._skips: list[Skip] = []
        self._begun: set[str] = set()
        self._reserving = threading.Lock()
        self.cap: CapReached | None = None

    @property
    def usage(self) -> Usage:
        return self._budget.spent

    @property
    def usage_by_step(self) -> list[StepUsage]:
        """In the order in which the steps first asked."""
        return self._meter.by_step()

    def warnings(self, name_sources: bool) -> list[str]:
        """Of all that was skipped. A job's log may be public, and must not name sources."""
        return describe_skips(self._skips, name_sources)

    def skip(self, step: ModelStep, why: Unanswered, source: str = "") -> None:
        if why is not Unanswered.CAPPED:
            self._skips.append(Skip(step.name, why, source))

    def request_size(self, step: ModelStep) -> int:
        """The most bytes that a prompt should have."""
        model = self._model(step)
        provider = self._provider(model)
        room = (self.models.context or provider.context(model)) - provider.reply_limit(model)
        return max(_SMALLEST_REQUEST, min(room * _BYTES_A_TOKEN, LARGEST_REQUEST))

    def has_begun(self, step: ModelStep) -> bool:
        return step.name in self._begun

    def recall(self, step: ModelStep, prompt: str, schema: type[Reply]) -> Reply | None:
        """What `remember` was given for this prompt."""
        key = self._part_key(step, prompt, schema)
        if (cached := self._log.cached(key)) is None:
            return None
        self._log.note_use(step.name, key)
        self._count_cached(step.name, self._model(step))
        return schema.model_validate_json(cached)

    def remember(self, step: ModelStep, prompt: str, reply: BaseModel) -> None:
        """Caches the part of a longer reply that answers this prompt. It has no call, so any erasure takes it."""
        key = self._part_key(step, prompt, type(reply))
        self._log.add_replies({key: reply.model_dump_json()})
        self._log.note_use(step.name, key)

    def _part_key(self, step: ModelStep, prompt: str, schema: type[BaseModel]) -> str:
        return fingerprint("part", self._key(self._model(step), prompt, schema), length=40)

    def ask(self, step: ModelStep, prompts: Sequence[str], schema: type[Reply]) -> list[Reply | None]:
        """For prompts that cannot be made smaller. None stands for one that was skipped, or that a cap stopped."""
        replies = self.attempt(step, prompts, schema)
        for reply in replies:
            if isinstance(reply, Unanswered):
                self.skip(step, reply)
        return [None if isinstance(reply, Unanswered) else reply for reply in replies]

    def attempt(
        self, step: ModelStep, prompts: Sequence[str], schema: type[Reply], harmless: str = ""
    ) -> list[Reply | Unanswered]:
        """One outcome a prompt, or an error. Calls under way finish, and stay cached.

        `harmless` is a prompt that no model would refuse. It tells whether this one can fill the schema at all.
        """
        with ThreadPoolExecutor(self._concurrency) as pool:
            futures = [pool.submit(self._outcome, step, prompt, schema, harmless) for prompt in prompts]
            try:
                for done, _ in enumerate(as_completed(futures), 1):
                    self._progress(step.name, done, len(futures))
            except KeyboardInterrupt as interrupt:
                self._stopped_by = interrupt
                self._failing.set()
                self._cli.interrupt()
                raise
        return [future.result() for future in futures]

    def is_unanswered(self, step: ModelStep, prompt: str, schema: type[Reply]) -> bool:
        """Whether an earlier call, in any run, has shown that this gets no answer."""
        return self._log.cached(self._unanswered_key(self._model(step), prompt, schema)) is not None

    def is_answered(self, step: ModelStep, prompt: str, schema: type[Reply]) -> bool:
        return self._log.cached(self._new_call(step, prompt, schema).key) is not None

    def probe(self, step: ModelStep, prompt: str, schema: type[Reply]) -> Reply:
        """One real call, within the caps: not from the cache, and not tried again."""
        return self._call(step, self._new_call(step, prompt, schema), schema)

    def _model(self, step: ModelStep) -> str:
        return self.models.small if step.small else self.models.main

    def _provider(self, model: str) -> Provider | CliProvider:
        return self._cli if cli_of(model) else self._api

    def _key(self, model: str, prompt: str, schema: type[Reply]) -> str:
        return fingerprint(model, self.models.api_base, prompt, _form(schema), length=40)

    def _unanswered_key(self, model: str, prompt: str, schema: type[Reply]) -> str:
        """With the reply's limit, since a higher one is worth another try."""
        limit = self._provider(model).reply_limit(model)
        return fingerprint(self._key(model, prompt, schema), limit, length=40)

    def _new_call(self, step: ModelStep, prompt: str, schema: type[Reply]) -> ModelCall:
        model, prompt = self._model(step), self._scrub(prompt)
        return ModelCall(
            at=datetime.now(UTC),
            step=step.name,
            model=model,
            key=self._key(model, prompt, schema),
            prompt=prompt,
            usage=Usage(),
            run=self._run,
        )

    def _outcome(
        self, step: ModelStep, prompt: str, schema: type[Reply], harmless: str = ""
    ) -> Reply | Unanswered:
        call = self._new_call(step, prompt, schema)
        if (cached := self._from_cache(call)) is not None:
            self._answered.add((call.model, schema))
            return schema.model_validate_json(cached)
        unanswered = call.but(key=self._unanswered_key(call.model, prompt, schema))
        if (cached := self._from_cache(unanswered)) is not None:
            return Unanswered(cached)
        try:
            return self._call_with_retries(step, call, schema, unanswered.key)
        except CapReached as cap:
            self.cap = self.cap or cap
            return Unanswered.CAPPED
        except MemorybotError as error:
            kind = error.kind if isinstance(error, ModelError) else None
            if kind == "too_large":  # Not cached: it cost nothing, and the context may be made larger.
                return Unanswered.TOO_LONG
            is_untried = kind == "junk" and harmless and (call.model, schema) not in self._answered
            if is_untried and self._outcome(step, harmless, schema) is Unanswered.CAPPED:
                return Unanswered.CAPPED
            # If the model can fill this schema, the prompt is at fault: a refusal may come in plain words.
            is_own_fault = kind == "junk" and (call.model, schema) in self._answered
            if kind in ("filtered", "too_long") or (is_own_fault and not self._failing.is_set()):
                self._log.add_replies({unanswered.key: str(kind)})
                return Unanswered(kind)
            self._failing.set()
            # A busy server may still answer other questions, so each of those gets one try.
            if kind != "busy":
                self._stopped_by = self._stopped_by or error
            raise

    def _from_cache(self, call: ModelCall) -> str | None:
        if (cached := self._log.cached(call.key)) is not None:
            self._count_cached(call.step, call.model)
            # The first call's row holds the texts, under the same key.
            self._log.record(call.but(prompt="", usage=Usage(cached=1)))
        return cached

    def _count_cached(self, step: str, model: str) -> None:
        self._budget.add(Usage(cached=1))
        self._meter.add(step, model, Usage(cached=1))

    def _call_with_retries(
        self, step: ModelStep, call: ModelCall, schema: type[Reply], failure_key: str
    ) -> Reply:
        import tenacity

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, ModelError) and error.passing),
            stop=tenacity.stop_after_attempt(_ATTEMPTS) | tenacity.stop_when_event_set(self._failing),
            wait=_backoff,
            reraise=True,
        )
        prompt = call.prompt
        for attempt in retrying:
            with attempt:
                try:
                    return self._call(step, call.but(at=datetime.now(UTC)), schema, failure_key)
                except ModelError as error:
                    if error.kind == "junk":
                        call = call.but(prompt=prompt + _REMINDER)
                    raise
        raise AssertionError("tenacity either returns or raises")

    def _call(self, step: ModelStep, call: ModelCall, schema: type[Reply], failure_key: str = "") -> Reply:
        """A failure is logged under its own key, so that what is cached of it is kept and erased with it."""
        if self._stopped_by:
            raise self._stopped_by
        provider = self._provider(call.model)
        worst = provider.worst_case(call.model, call.prompt, schema)
        with self._reserving:
            reservation = self._budget.reserve(
                call.model, worst, step.allowance if self.has_begun(step) else ALL
            )
            self._begun.add(step.name)
        if self._stopped_by:  # While it waited for its turn.
            self._budget.settle(reservation, Usage())
            raise self._stopped_by
        text, usage, started = "", Usage(calls=1), time.monotonic()
        try:
            completion = provider.complete(call.model, call.prompt, schema)
            text, usage = completion.text, completion.usage
            reply = self._parse(call.model, completion, schema)
        except ModelError as error:
            usage = error.used or self._budget.forfeit(reservation, error)
            failure = {"key": failure_key, "reply": self._scrub(text), "error": error.cause, "usage": usage}
            self._log.record(call.but(**failure, seconds=time.monotonic() - started))
            raise
        finally:
            self._budget.settle(reservation, usage)
            self._meter.add(call.step, call.model, usage)
        self._answered.add((call.model, schema))
        self._log.record(
            call.but(reply=reply.model_dump_json(), usage=usage, seconds=time.monotonic() - started)
        )
        return reply

    def _parse(self, model: str, completion: Completion, schema: type[Reply]) -> Reply:
        text = completion.text
        try:
            # Some models wrap their JSON in a code fence or a sentence.
            return schema.model_validate(
                self._scrubbed(json.loads(text[text.find("{") : text.rfind("}") + 1]))
            )
        except (ValueError, RecursionError) as error:
            if completion.reached_limit:
                raise too_long(model).having_used(completion.usage) from error
            raise ModelError(
                "junk",
                f"{model} did not reply with JSON in the format it was asked for.",
                "Run this again, or choose a model that supports structured output.",
            ).having_used(completion.usage) from error

    def _scrubbed(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self._scrubbed(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._scrubbed(each) for each in value]
        return self._scrub(value) if isinstance(value, str) else value


@cache
def _form(schema: type[BaseModel]) -> str:
    return json.dumps(schema.model_json_schema(), sort_keys=True)


def _backoff(state: "RetryCallState") -> float:
    from tenacity import wait_exponential_jitter

    error = state.outcome and state.outcome.exception()
    asked = error.retry_after if isinstance(error, ModelError) else 0
    return max(min(asked, 60), wait_exponential_jitter(initial=1, jitter=0.5)(state))
