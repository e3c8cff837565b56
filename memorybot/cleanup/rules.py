"""The rules that are written: their lines, which agents load them, and when each came to the base branch."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from difflib import SequenceMatcher
from functools import cache

from markdown_it.tree import SyntaxTreeNode

from memorybot.engine.requests import excerpt
from memorybot.git import OFFLINE, UNDATED, Repository
from memorybot.instructions.edit import is_found_at
from memorybot.instructions.files import Files
from memorybot.instructions.loading import TeamLayout
from memorybot.instructions.markdown import CODE, LISTS, Document, is_numbered, outwards, prose_of, span
from memorybot.instructions.paths import is_editable
from memorybot.instructions.safety import hidden_in
from memorybot.instructions.tree import is_within
from memorybot.records import Edit
from memorybot.redact import needs_redaction
from memorybot.text import cut_middle, one_line, sentences
from memorybot.wording import opposite_rules, particulars, same_rule, split_label, terms

# In characters.
_LONGEST = 1_500
_NEIGHBOUR = 200
_PLAIN_NODES = ("paragraph", "list_item", *LISTS)
# Each has a file of its own. Someone may use one although the team's sessions do not show it.
_POSSIBLE_AGENTS = ("claude-code", "codex", "gemini-cli")
# Two sentences that have this share of their characters in common may be one, reworded.
_ALIKE = 0.75
# How many moves and rewordings of a sentence are followed.
_MOST_HOPS = 12


@dataclass(frozen=True)
class Rule:
    """A paragraph or list item, on the 0-based lines from `start` up to `end`. `lead` introduces its list."""

    file: str
    heading: str
    text: str
    lead: str
    start: int
    end: int
    document: Document = field(compare=False, repr=False)
    node: SyntaxTreeNode = field(compare=False, repr=False)

    @property
    def where(self) -> str:
        return f"{self.file}:{self.start + 1}"

    @property
    def is_step(self) -> bool:
        return is_numbered(self.node)

    @property
    def neighbours(self) -> tuple[str, str]:
        """Return the text just before and after it."""
        section = self.document.section_at(self.start)
        before = self.document.text(max(section.start, self.start - 2), self.start)
        after = self.document.text(self.end, self.end + 2)
        return excerpt(before, _NEIGHBOUR), excerpt(after, _NEIGHBOUR)

    def whole_sentences(self, words: str | None) -> str | None:
        """Return these words less the line's label, if they are one or more of its sentences in a row."""
        body, wanted = split_label(self.text)[1], split_label(one_line(words or ""))[1]
        parts = sentences(body)
        for first in range(len(parts)):
            run = " ".join(parts[first : first + len(sentences(wanted))])
            is_balanced = not (run.count("`") % 2 or run.count("**") % 2) and run.count("(") == run.count(")")
            if wanted and run.rstrip(".") == wanted.rstrip(".") and (is_balanced or run == body):
                return run
        return None

    def removal(self) -> Edit | None:
        """Return the edit that removes it, unless other text hangs from it. An emptied heading goes too."""
        item = self.node.parent if self.node.parent and self.node.parent.type == "list_item" else None
        is_last_of_its_lead = item and _introduces(self.lead) and len(item.siblings) == 1
        following = self.node.next_sibling
        has_example = following is not None and following.type in CODE
        if _introduces(self.text) or has_example or is_last_of_its_lead or (item and len(item.children) > 1):
            return None
        return self._edit("", self.document.cut_start(self.start, self.end))

    def without(self, run: str) -> Edit | None:
        """Return the edit that takes out what `whole_sentences` gave. The other words keep their lines."""
        if run == split_label(self.text)[1]:
            return self.removal()
        words, gone = self._words(), run.split()
        texts = [word[0] for word in words]
        starts = [index for index in range(len(words)) if texts[index : index + len(gone)] == gone]
        if len(starts) != 1 or _introduces(run):
            return None
        first, after, source = starts[0], starts[0] + len(gone), words[0].string
        starts_a_line = not first or "\n" in source[words[first - 1].end() : words[first].start()]
        if starts_a_line and after < len(words):
            return self._edit(source[: words[first].start()] + source[words[after].start() :], self.start)
        return self._edit(source[: words[first - 1].end()] + source[words[after - 1].end() :], self.start)

    def _words(self) -> list[re.Match[str]]:
        """Return where each word of its text stands in its lines, after any list marker."""
        wanted = self.text.split()
        words = list(re.finditer(r"\S+", self.document.text(self.start, self.end)))[-len(wanted) :]
        return words if [word[0] for word in words] == wanted else []

    def _edit(self, new: str, start: int) -> Edit | None:
        old = self.document.text(start, self.end)
        # An import or a comment does more than its words say, and a secret must not be shown again.
        if any(hidden_in([self.text.replace("\ufe0f", "")])) or needs_redaction(old):
            return None
        edit = Edit(
            file=self.file, heading=self.heading, old=f"{old}\n", new=new and f"{new}\n", verbatim=True
        )
        return edit if is_found_at(self.document, edit, start) else None


def _rules_in(file: str, document: Document) -> list[Rule]:
    """Return the file's rules, less what is quoted and what another tool writes."""
    rules = []
    for section, node in document.nodes("paragraph"):
        text, (start, end) = prose_of(node), span(node)
        is_plain = all(outer.type in _PLAIN_NODES for outer in outwards(node))
        if (
            is_plain
            and start not in document.managed_lines
            and len(text) <= _LONGEST
            and len(terms(text)) > 1
        ):
            rules.append(Rule(file, section.path, text, _lead(node), start, end, document, node))
    return rules


def _lead(node: SyntaxTreeNode) -> str:
    items = next((outer for outer in outwards(node) if outer.type in LISTS), None)
    text = prose_of(items.previous_sibling) if items and items.previous_sibling else ""
    return cut_middle(text, _LONGEST)


def _introduces(text: str) -> bool:
    return text.rstrip("*").endswith(":")


class FileReaders:
    """Which agents load each instruction file, and for which scope.

    A scope is a folder, with "" for the root, or the name of a rule file that loads for some paths only.
    """

    def __init__(self, files: Files, loading: TeamLayout, is_editable: Callable[[str], bool]) -> None:
        self._team = loading.team
        self._scopes: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for file, agent, scope in sorted(_loads(loading), key=lambda load: len(load[2])):
            if not self._is_loaded(file, agent, scope):
                self._scopes[file].add((agent, scope))
        self.editable = sorted(filter(is_editable, {*self._scopes, *files.skills}))
        self.rules = cache(lambda file: _rules_in(file, files.document(file)))

    def _is_loaded(self, file: str, agent: str, scope: str) -> bool:
        return any(agent == reader and is_within(scope, wider) for reader, wider in self._scopes[file])

    def covers(self, kept: str, removed: str) -> bool:
        """Return whether one file is loaded wherever the other is, by every agent."""
        return all(self._is_loaded(kept, agent, scope) for agent, scope in self._scopes[removed])

    def are_level(self, first: str, second: str) -> bool:
        """Return whether they speak for the same part of the repository, so that neither overrides the other."""
        return not self._scopes[first].isdisjoint(self._scopes[second])

    def groups(self) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        """Return the files that an agent of the team loads for each scope, with those above them, root first."""
        groups: dict[tuple[str, ...], tuple[str, ...]] = {}
        scopes = {
            (bool(scope), scope.count("/"), scope, agent)
            for file in self.editable
            for agent, scope in self._scopes[file]
            if agent in self._team
        }
        for *_, scope, agent in sorted(scopes):
            loaded = [file for file in self.editable if self._is_loaded(file, agent, scope)]
            own = tuple(file for file in loaded if (agent, scope) in self._scopes[file])
            groups.setdefault(own, tuple(file for file in loaded if file not in own))
        return [
            (own, above) for own, above in groups.items() if not any({*own} < {*other} for other in groups)
        ]


def _loads(loading: TeamLayout) -> Iterator[tuple[str, str, str]]:
    """Yield each file with an agent that loads it, and the scope for which it does."""
    for agent in {*loading.team, *_POSSIBLE_AGENTS}:
        for folder in ("", *loading.folders):
            yield from ((file, agent, folder) for file in loading.in_folder(agent, folder))
    for agent, files in loading.always.items():
        yield from ((file, agent, "") for file in files)
    for rule in loading.rules:
        yield rule.file, rule.mechanism.agent, "" if rule.always else f":{rule.file}"


@dataclass(frozen=True)
class RuleDate:
    """The `commit` that brought a sentence, its time, and the `first` commit of what it may be a rewording of."""

    commit: str
    at: datetime
    first: str


class RuleDates:
    """Finds when a sentence came to the base branch, through moves, renames and changes of layout."""

    def __init__(self, repository: Repository, base: str) -> None:
        self._repository = repository
        self._base = base
        self._sentences = cache(self._read_sentences)

    def written(self, file: str, words: str) -> RuleDate | None:
        """Return the date of the words' first sentence, or None if this clone's history cannot tell."""
        sentence = sentences(words)[0]
        with self._repository.suppress_if_incomplete():
            exact = self._origin(self._base, file, sentence, lambda old, new: _plain(old) == _plain(new))
            first = exact and self._origin(*exact, _may_be_reworded)
            if not (exact and first):
                return None
            (commit,) = self._repository.log(exact[0], "-1", offline=True)
            return None if commit.committed == UNDATED else RuleDate(commit.sha, commit.committed, first[0])
        return None

    def is_later(self, date: RuleDate, other: RuleDate) -> bool:
        """Return whether it is the later, whichever of their rewordings was the real change of mind."""
        return date.first != other.commit and self._repository.is_ancestor(other.commit, date.first)

    def _origin(
        self, tip: str, file: str, sentence: str, is_same: Callable[[str, str], bool]
    ) -> tuple[str, str, str] | None:
        """Return the commit that brought it and took it from nowhere else, with its file and words then."""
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
        """Return the commit since which the file has had it, and that commit's parent."""
        commit = tip
        for commit in self._repository.commit_ids(tip, "--first-parent", paths=[file], offline=True):
            if _plain(sentence) not in self._sentences(f"{commit}^", file):
                break
        return commit, self._repository.resolve(f"{commit}^") or ""

    def _read_sentences(self, commit: str, file: str) -> dict[str, str]:
        data = self._repository.read(commit, file, env=OFFLINE)
        texts = (split_label(passage.text)[1] for passage in Document(data or b"").passages(file))
        return {_plain(sentence): sentence for text in texts for sentence in sentences(text)}


def _plain(sentence: str) -> str:
    return re.sub(r"[*_`]", "", sentence.casefold()).strip(" .!")


def _may_be_reworded(old: str, new: str) -> bool:
    if len(old) > _LONGEST or particulars(old) != particulars(new) or opposite_rules(old, new):
        return False
    return same_rule(old, new) or SequenceMatcher(None, _plain(old), _plain(new), False).ratio() >= _ALIKE
