"""Makes any number of sessions from a few real digests, so that no two are alike and new lessons keep coming."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import accumulate

from memorybot.records import Digest, Failure, Search, Step, Turn

_WORD = re.compile(r"(?<![A-Za-z])[a-z]{4,14}(?![a-z'])")
# The commonest words carry a sentence's grammar, and stay. Each other one is swapped in half of the sessions.
_COMMON = 400
# Plain rules, which the builtin engine takes as typed. The real turns supply its candidates.
_RULES = (
    "Never use {0} in the {1} {2}.",
    "Always run `make {0}-{1}` before changing the {2}.",
    "From now on, use {0} instead of {1} for {2}.",
    "going forward, don't put the {0} {1} in the {2}",
    "Always keep {0} {1} out of {2} tests.",
    "as a rule, use the {0} {1}, not the {2}",
)
# Of sessions, these shares also state a rule, spell out steps, run a procedure, fail and search.
_RULE, _RECIPE, _PROCEDURE, _FAILURE, _SEARCH = 0.15, 0.02, 0.03, 0.1, 0.1
# The rest say again what an earlier session said, and the more often that was said, the likelier.
_NOVEL = 0.4


class BusyTeam:
    """`names` are pairs of a declared name and its file, for agents to search for."""

    def __init__(self, models: Sequence[Digest], names: Sequence[tuple[str, str]]) -> None:
        self._models = models
        self._names = names
        self._random = random.Random(0)
        self._said: dict[str, list[int]] = {}
        spoken = (" ".join(turn.text for turn in model.turns) for model in models)
        counts = Counter(word for text in spoken for word in dict.fromkeys(_WORD.findall(text)))
        ranked = counts.most_common()
        self._common = {word for word, _ in ranked[:_COMMON]}
        self._words = [word for word, _ in ranked[_COMMON:]]
        self._weights = list(accumulate(number for _, number in ranked[_COMMON:]))

    def session(self, person: str, start: datetime) -> Digest:
        model = self._random.choice(self._models)
        shift = start - model.turns[0].at
        swaps: dict[str, str] = {}

        def swap(found: re.Match[str]) -> str:
            word = found[0]
            if word not in self._common and word not in swaps:
                swaps[word] = self._some(self._random, 1)[0] if self._random.random() < 0.5 else word
            return swaps.get(word, word)

        def reworded(text: str) -> str:
            return _WORD.sub(swap, text)

        def moved(action: Step | Failure | Search) -> Step | Failure | Search:
            # A program and its subcommand stay.
            words = action.text.split(" ", 0 if isinstance(action, Search) else 2)
            return action.but(at=action.at + shift, text=" ".join([*words[:-1], reworded(words[-1])]))

        turns = tuple(
            turn.but(
                key=self._id(12),
                at=turn.at + shift,
                text=reworded(turn.text),
                before=reworded(turn.before),
                steps=tuple(map(moved, turn.steps)),
            )
            for turn in model.turns
        )
        commits = tuple(
            commit.but(sha=self._id(20), became=(), at=commit.at + shift, message=reworded(commit.message))
            for commit in model.commits
        )
        name = self._id(16)
        digest = model.but(
            session=name,
            family=name,
            person=person,
            collected=start,
            turns=turns,
            commits=commits,
            pull_requests=(),
            failures=tuple(map(moved, model.failures)),
            searches=tuple(map(moved, model.searches)),
        )
        return self._with_lessons(digest, start)

    def _with_lessons(self, digest: Digest, at: datetime) -> Digest:
        turns, failures, searches = list(digest.turns), list(digest.failures), list(digest.searches)

        def say(text: str, *commands: str) -> None:
            steps = tuple(Step(line=9_000, at=at, text=command) for command in commands)
            later = at + timedelta(minutes=len(turns))
            turns.append(Turn(key=self._id(12), line=9_000, at=later, text=text, before="Done.", steps=steps))

        if topic := self._topic("rule", _RULE):
            opening = self._random.choice(("", "", "Please ", "Remember: ", "Note: ", "Important: "))
            say(opening + topic.choice(_RULES).format(*self._some(topic, 3)))
        if topic := self._topic("recipe", _RECIPE):
            a, b, c, d, e = self._some(topic, 5)
            say(f"Ship the {a} {b}:\n1. Bump the {c} {a}\n2. Run `./{d}.sh {b}`\n3. Upload the {e} {c}")
        if topic := self._topic("procedure", _PROCEDURE):
            words = self._some(topic, 4)
            say(f"refresh the {words[0]} please", *(f"make {word}-{words[0]}" for word in words[1:]))
        if topic := self._topic("failure", _FAILURE):
            task, flag = self._some(topic, 2)
            text, fix = f"go {task} --{flag}", f"go {task}"
            failures.append(Failure(line=9_001, at=at, text=text, error="option", mark=f"--{flag}", fix=fix))
        if self._names and (topic := self._topic("search", _SEARCH)):
            name, file = topic.choice(self._names)
            searches.append(Search(line=9_002, at=at, text=name, file=file))
        return digest.but(turns=tuple(turns), failures=tuple(failures), searches=tuple(searches))

    def _topic(self, kind: str, share: float) -> random.Random | None:
        """Sessions with one topic draw the same words from it."""
        if self._random.random() >= share:
            return None
        said = self._said.setdefault(kind, [])
        is_new = not said or self._random.random() < _NOVEL
        said.append(self._random.getrandbits(64) if is_new else self._random.choice(said))
        return random.Random(said[-1])

    def _some(self, source: random.Random, number: int) -> list[str]:
        return source.choices(self._words, cum_weights=self._weights, k=number)

    def _id(self, size: int) -> str:
        return self._random.randbytes(size).hex()
