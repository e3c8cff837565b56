"""The edit step: a model sees the instruction files whole, and chooses, words and places the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from memorybot.assets import render
from memorybot.engine.replies import Edited, Edits
from memorybot.engine.requests import BatchedRequests
from memorybot.instructions.markdown import Document
from memorybot.llm.client import Client, ModelStep
from memorybot.records import Lesson, Precedent, Quote
from memorybot.tally import people_and_places, tally
from memorybot.text import cut_middle, one_line

_STEP = ModelStep("edit")
_DRAFTS_AT_ONCE = 30
_QUOTES_SHOWN = 3
_LATER_TEXT = 240


@dataclass(frozen=True)
class Draft:
    """A lesson, with the quotes that the model may see and the `files` that it may edit, by path.

    `note` says what is written about it already, and `facts` what the repository has of what it names.
    """

    lesson: Lesson
    files: Mapping[str, Document]
    note: str
    facts: Sequence[str]

    @property
    def is_private(self) -> bool:
        return any(quote.origin.private for quote in self.lesson.quotes)

    @property
    def seen(self) -> str:
        return people_and_places(tally(self.lesson))

    @property
    def quotes(self) -> list[Quote]:
        """Return the latest few, and people's before agents'."""
        ranked = sorted(
            self.lesson.quotes, key=lambda quote: (quote.origin.speaker == "human", quote.origin.at)
        )
        return [
            quote.but(
                text=one_line(quote.text), later=tuple(cut_middle(text, _LATER_TEXT) for text in quote.later)
            )
            for quote in sorted(ranked[-_QUOTES_SHOWN:], key=lambda quote: quote.origin.at)
        ]


@dataclass(frozen=True)
class Editor:
    """Asks a model what to write for each draft.

    `past` has the team's decisions, and `public_past` those of them that a pull request has shown.
    """

    client: Client
    branch: str | None
    past: Sequence[Precedent]
    public_past: Sequence[Precedent]

    def edit(self, drafts: Sequence[Draft]) -> list[Edited | None]:
        """Return the model's answer to each draft, or None where it gave none."""
        # A skip rests on what was said, so it is remembered without the files, and outlasts changes to them.
        answers = [self.client.recall(_STEP, self._prompt_without_files(draft), Edited) for draft in drafts]
        # In separate requests, since a line from a pull request may be published with nobody reading it.
        for is_private, past in ((True, self.past), (False, self.public_past)):
            asked = {
                index: draft
                for index, draft in enumerate(drafts)
                if draft.is_private == is_private and not answers[index]
            }
            prompt = partial(self._prompt, past)
            requests = BatchedRequests(self.client, _STEP, prompt, Edits, most=_DRAFTS_AT_ONCE)
            replies = requests.answers(list(asked.values()), lambda reply: reply.answers, required=True)
            for (index, draft), reply in zip(asked.items(), replies, strict=True):
                if reply:
                    answers[index] = reply[0]
                    if reply[0].action == "skip":
                        self.client.remember(_STEP, self._prompt_without_files(draft), reply[0])
        return answers

    def _prompt_without_files(self, draft: Draft) -> str:
        return self._prompt((), [replace(draft, files={}, note="")])

    def _prompt(self, past: Sequence[Precedent], drafts: Sequence[Draft]) -> str:
        files = {path: document for draft in drafts for path, document in draft.files.items()}
        return render("prompts/edit.j2", items=drafts, files=files, past=past, branch=self.branch)
