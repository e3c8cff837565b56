"""When a sentence came to the base branch, through moves, renames and changes of layout."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from difflib import SequenceMatcher
from functools import cache

from memorybot.distill.tidy.faithful import particulars
from memorybot.distill.tidy.rules import unlabelled
from memorybot.git import LITERAL, OFFLINE, Repository, commit_time
from memorybot.knowledge.markdown import Document
from memorybot.knowledge.paths import is_editable
from memorybot.wording import opposite_rules, same_rule, sentences

_ALIKE = 0.75
_LONGEST = 1_500
_MOST_HOPS = 12


@dataclass(frozen=True)
class Written:
    """`commit` brought these very words, `at` that time. `first` brought what they may only be a rewording of."""

    commit: str
    at: datetime
    first: str


class Dating:
    def __init__(self, repository: Repository, base: str) -> None:
        self._repository = repository
        self._base = base
        self._sentences = cache(self._read)

    def written(self, file: str, words: str) -> Written | None:
        """Of their first sentence. None if this clone's history cannot tell."""
        sentence = sentences(words)[0]
        with self._repository.suppress_if_incomplete():
            exact = self._origin(self._base, file, sentence, lambda old, new: _plain(old) == _plain(new))
            first = exact and self._origin(*exact, _may_be_reworded)
            if not (exact and first):
                return None
            seconds = self._git("log", "-1", "--no-show-signature", "--format=%ct", exact[0], "--")
            return Written(exact[0], at, first[0]) if (at := commit_time(seconds)) else None
        return None

    def is_later(self, one: Written, other: Written) -> bool:
        """Whichever of their rewordings was the real change of mind."""
        return one.first != other.commit and self._repository.is_ancestor(other.commit, one.first)

    def _origin(
        self, tip: str, file: str, sentence: str, is_same: Callable[[str, str], bool]
    ) -> tuple[str, str, str] | None:
        """The commit that brought it and took no such sentence from elsewhere, with its file and words then."""
        for _ in range(_MOST_HOPS):
            commit, parent = self._arrival(tip, file, sentence)
            if not parent:
                return None if self._repository.is_shallow() else (commit, file, sentence)
            changed = filter(is_editable, self._repository.changes(parent, commit))
            taken = (
                (path, old)
                for path in sorted(changed, key=lambda path: path != file)
                for plain, old in self._sentences(parent, path).items()
                if plain not in self._sentences(commit, path) and is_same(old, sentence)
            )
            if (earlier := next(taken, None)) is None:
                return commit, file, sentence
            tip, (file, sentence) = parent, earlier
        return None

    def _arrival(self, tip: str, file: str, sentence: str) -> tuple[str, str]:
        """The commit since which the file has had it, and that commit's parent."""
        commit = tip
        for commit in self._git("rev-list", "--first-parent", tip, "--", file).split():
            if _plain(sentence) not in self._sentences(f"{commit}^", file):
                break
        return commit, self._repository.resolve(f"{commit}^") or ""

    def _read(self, commit: str, file: str) -> dict[str, str]:
        data = self._repository.read(commit, file, env=OFFLINE)
        passages = Document(data or b"").passages(file)
        return {_plain(each): each for passage in passages for each in sentences(unlabelled(passage.text))}

    def _git(self, *arguments: str) -> str:
        return self._repository.run(*arguments, env=OFFLINE | LITERAL)


def _plain(sentence: str) -> str:
    return re.sub(r"[*_`]", "", sentence.casefold()).strip(" .!")


def _may_be_reworded(old: str, new: str) -> bool:
    if len(old) > _LONGEST or particulars(old) != particulars(new) or opposite_rules(old, new):
        return False
    return same_rule(old, new) or SequenceMatcher(None, _plain(old), _plain(new), False).ratio() >= _ALIKE
