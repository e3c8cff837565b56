"""A model that answers about cleanups by pointing at lines' words, and a repository with a dated history."""

import re
from datetime import UTC, datetime

from memorybot.cleanup.rule_removals import find_rule_removals
from memorybot.config import Settings, load_models
from memorybot.git import Repository
from memorybot.instructions.edit import apply_edit
from memorybot.instructions.files import Files
from memorybot.llm.client import Client
from memorybot.progress import silently
from memorybot.propose.places import Places
from memorybot.records import Decision, Edit, Evidence, Lesson, Origin, Proposal, Quote
from memorybot.redact import redact
from memorybot.store import open_store


def march(day):
    return datetime(2025, 3, day, 12, tzinfo=UTC)


def said(day, text, **changes):
    origin = Origin(
        id=text, source="a session", sighting=f"day-{day}", agent="codex", speaker="human", at=march(day)
    )
    return Evidence(origin=origin.but(**changes), text=text)


def proposal(rule, turn, old=""):
    quote = Quote(text=turn.text, origin=turn.origin, explicit=True)
    return Proposal(
        lesson=Lesson(id=rule, text=rule, confidence=1, engine="model", quotes=(quote,)),
        edit=Edit(file="AGENTS.md", heading="", old=old, new=rule),
        reason="",
        decisions=(Decision(outcome="open", at=march(28)),),
    )


def number_of(words, text):
    return next(
        (int(number) for number, line in re.findall(r"^\[(\d+)\] (.*)", text, re.M) if words in line), None
    )


def blocks(prompt, tag):
    """The text of each numbered item that a request holds in such tags."""
    return {
        int(number): text for number, text in re.findall(rf'<{tag} item="(\d+)">(.*?)</{tag}>', prompt, re.S)
    }


def answering(tag, answer):
    """A reply with what `answer` gives for each item's text."""
    return lambda prompt: {
        "answers": [{"item": number} | answer(text) for number, text in blocks(prompt, tag).items()]
    }


def moves(model, *wanted):
    """Each of `wanted` is a section's title, the kind of its destination, that one's name, and perhaps more fields."""

    def answer(prompt, title, to, name, more=None):
        return {
            "item": number_of(f'{title}", ', prompt.partition("<sections>")[2]) or 0,
            "needed_elsewhere": None,
            "to": to,
            "name": name,
            "description": "Use it to cut a release.",
            "pointer": "Lies zuerst {path}.",
        } | (more or {})

    model.replies["Moves"] = lambda prompt: {"answers": [answer(prompt, *move) for move in wanted]}


def client_for(store, **settings):
    return Client(load_models(), Settings(**settings), store.calls, redact, silently)


class RuleHistory:
    """Dated commits of instruction files, what the model will say of their rules, and the search for removals."""

    def __init__(self, project, model):
        self.repository = Repository(project.root)
        self.tip = None
        self._pairs = {}
        self._waivers = {}
        model.replies |= {
            "SuspectPairs": self._survey,
            "PairVerdicts": answering("pair", self._judge),
            "DismissedRules": self._dismissals,
            "Retirements": answering("case", self._retirement),
            "UpheldChecks": answering("case", lambda text: {"upheld": False}),
        }

    def commit(self, day, files):
        contents = {path: text and text.encode() for path, text in files.items()}
        self.tip = self.repository.commit_files(self.tip, contents, "Change the rules", march(day))

    def same(self, kept, removed):
        self._pairs[kept, removed] = lambda text: {"relation": "same", "keep": number_of(kept, text)}

    def clash(self, *two):
        def verdict(prompt):
            first, second = sorted(two, key=lambda words: number_of(words, prompt))
            return {"relation": "conflict", "keep": 1, "first_clash": first, "second_clash": second}

        self._pairs[two] = verdict

    def waives(self, turn, sentence, quote=None, **reply):
        self._waivers[turn.text.split("\n")[0]] = (quote or turn.text, sentence, reply)
        return turn

    def _shown(self, prompt):
        numbers = {pair: [number_of(words, prompt) for words in pair] for pair in self._pairs}
        return {pair: both for pair, both in numbers.items() if all(both)}

    def _survey(self, prompt):
        return {
            "answers": [
                {"item": item, "first": first, "second": second}
                for item, sheet in blocks(prompt, "sheet").items()
                for first, second in self._shown(sheet).values()
            ]
        }

    def _judge(self, prompt):
        return self._pairs[next(iter(self._shown(prompt)))](prompt)

    def _dismissals(self, prompt):
        return {
            "answers": [
                {"item": number, "quote": quote, "rule": sentence}
                for words, (quote, sentence, _) in self._waivers.items()
                if (number := number_of(words, prompt))
            ]
        }

    def _retirement(self, prompt):
        _, sentence, reply = next(waiver for words, waiver in self._waivers.items() if words in prompt)
        return {"line": number_of(sentence, prompt), "sentences": sentence, "lasting": True} | reply

    def run(self, turns=(), lessons=(), proposals=(), settled=(), agents=("codex",), **settings):
        files = Files(self.repository, self.tip)
        with open_store(self.repository.common_dir) as store:
            client = client_for(store, **settings)
            places = Places(files, files.target(agents), agents)
            return find_rule_removals(client, places, turns, lessons, proposals, lambda key: key in settled)

    def after(self, removals, file="AGENTS.md"):
        data = self.repository.read(self.tip, file)
        for edit in (edit for cleanup in removals.cleanups for edit in cleanup.edits if edit.file == file):
            data = apply_edit(data, edit)
        return data.decode()
