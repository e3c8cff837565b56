"""When a sentence came to the base branch, through moves, renames and changes of layout."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from difflib import SequenceMatcher
from functools import cache

from markdown_it.tree import SyntaxTreeNode

from memorybot.git import LITERAL, OFFLINE, Repository, commit_time
from memorybot.instructions.edit import is_found_at
from memorybot.instructions.files import Files
from memorybot.instructions.loading import Loading
from memorybot.instructions.markdown import LISTS, Document, is_numbered, outwards, prose_of, span
from memorybot.instructions.paths import is_editable
from memorybot.instructions.safety import hidden_in
from memorybot.instructions.tree import is_within
from memorybot.records import Edit
from memorybot.redact import needs_redaction
from memorybot.text import CODE_SPAN, cut_middle, one_line
from memorybot.wording import agree, opposite_rules, same_rule, sentences, terms, wording

_LONGEST = 1_500
_NEIGHBOUR = 200
_LABEL = re.compile(r"\*\*[^*]{1,40}(?::\*\*|\*\*:) ")
_PLAIN = ("paragraph", "list_item", *LISTS)


@dataclass(frozen=True)
class Rule:
    """It stands on the 0-based lines from `start` up to `end`. `lead` introduces the list that it is in."""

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
        """The text just before and after it."""
        section = self.document.section_at(self.start)
        before = self.document.text(max(section.start, self.start - 2), self.start)
        after = self.document.text(self.end, self.end + 2)
        return cut_middle(one_line(before), _NEIGHBOUR), cut_middle(one_line(after), _NEIGHBOUR)

    def whole_sentences(self, words: str | None) -> str | None:
        """These words less the line's label, if they are one or more of its sentences in a row."""
        body, wanted = unlabelled(self.text), unlabelled(one_line(words or ""))
        parts = sentences(body)
        for first in range(len(parts)):
            run = " ".join(parts[first : first + len(sentences(wanted))])
            is_balanced = not (run.count("`") % 2 or run.count("**") % 2) and run.count("(") == run.count(")")
            if wanted and run.rstrip(".") == wanted.rstrip(".") and (is_balanced or run == body):
                return run
        return None

    def removal(self) -> Edit | None:
        """None if other text hangs from it. Its heading goes too, if nothing else stands there."""
        item = self.node.parent if self.node.parent and self.node.parent.type == "list_item" else None
        is_last_of_its_lead = item and _introduces(self.lead) and len(item.siblings) == 1
        following = self.node.next_sibling
        has_example = following is not None and following.type in ("fence", "code_block")
        if _introduces(self.text) or has_example or is_last_of_its_lead or (item and len(item.children) > 1):
            return None
        return self._edit("", self.document.cut_start(self.start, self.end))

    def without(self, run: str) -> Edit | None:
        """Takes out what `whole_sentences` gave. The other words keep their lines."""
        if run == unlabelled(self.text):
            return self.removal()
        words, gone = self._words(), run.split()
        texts = [each[0] for each in words]
        starts = [n for n in range(len(words)) if texts[n : n + len(gone)] == gone]
        if len(starts) != 1 or _introduces(run):
            return None
        first, after, source = starts[0], starts[0] + len(gone), words[0].string
        starts_a_line = not first or "\n" in source[words[first - 1].end() : words[first].start()]
        if starts_a_line and after < len(words):
            return self._edit(source[: words[first].start()] + source[words[after].start() :], self.start)
        return self._edit(source[: words[first - 1].end()] + source[words[after - 1].end() :], self.start)

    def _words(self) -> list[re.Match[str]]:
        """Where each word of its text stands in its lines, after any list marker."""
        wanted = self.text.split()
        found = list(re.finditer(r"\S+", self.document.text(self.start, self.end)))[-len(wanted) :]
        return found if [each[0] for each in found] == wanted else []

    def _edit(self, new: str, start: int) -> Edit | None:
        old = self.document.text(start, self.end)
        # An import or a comment does more than its words say, and a secret must not be shown again.
        if any(hidden_in([self.text.replace("\ufe0f", "")])) or needs_redaction(old):
            return None
        edit = Edit(
            file=self.file, heading=self.heading, old=f"{old}\n", new=new and f"{new}\n", verbatim=True
        )
        return edit if is_found_at(self.document, edit, start) else None


def unlabelled(text: str) -> str:
    label = _LABEL.match(text)
    return text[label.end() :] if label else text


def rules_in(file: str, document: Document) -> list[Rule]:
    """Not what is quoted, or what another tool writes."""
    found = []
    for section, node in document.nodes("paragraph"):
        text, (start, end) = prose_of(node), span(node)
        is_plain = all(each.type in _PLAIN for each in outwards(node)) and start not in document.managed_lines
        if is_plain and len(text) <= _LONGEST and len(terms(text)) > 1:
            found.append(Rule(file, section.path, text, _lead(node), start, end, document, node))
    return found


def _lead(node: SyntaxTreeNode) -> str:
    items = next((each for each in outwards(node) if each.type in LISTS), None)
    text = prose_of(items.previous_sibling) if items and items.previous_sibling else ""
    return cut_middle(text, _LONGEST)


def _introduces(text: str) -> bool:
    return text.rstrip("*").endswith(":")


# Each has a file of its own. Someone may use one although the team's sessions do not show it.
_POSSIBLE_AGENTS = ("claude-code", "codex", "gemini-cli")


class FileReaders:
    """A scope is a folder, with "" for the root, or the name of a rule file that loads for some paths only."""

    def __init__(self, files: Files, loading: Loading, is_editable: Callable[[str], bool]) -> None:
        self.files = files
        self._team = loading.team
        self._scopes: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for file, agent, scope in sorted(_loads(loading), key=lambda each: len(each[2])):
            if not self._is_loaded(file, agent, scope):
                self._scopes[file].add((agent, scope))
        self.editable = sorted(filter(is_editable, {*self._scopes, *files.skills}))
        self.rules = cache(self._read)

    def _read(self, file: str) -> list[Rule]:
        return rules_in(file, self.files.document(file))

    def _is_loaded(self, file: str, agent: str, scope: str) -> bool:
        return any(agent == reader and is_within(scope, wider) for reader, wider in self._scopes[file])

    def covers(self, kept: str, removed: str) -> bool:
        """Whether one file is loaded wherever the other is, by every agent."""
        return all(self._is_loaded(kept, agent, scope) for agent, scope in self._scopes[removed])

    def are_level(self, first: str, second: str) -> bool:
        """Whether they speak for the same part of the repository, so that neither overrides the other."""
        return not self._scopes[first].isdisjoint(self._scopes[second])

    def groups(self) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        """The files that an agent of the team loads for one scope, and those above them. The root's come first."""
        found: dict[tuple[str, ...], tuple[str, ...]] = {}
        scopes = {each for file in self.editable for each in self._scopes[file] if each[0] in self._team}
        for agent, scope in sorted(scopes, key=lambda each: (bool(each[1]), each[1].count("/"), each[::-1])):
            loaded = [file for file in self.editable if self._is_loaded(file, agent, scope)]
            own = tuple(file for file in loaded if (agent, scope) in self._scopes[file])
            found.setdefault(own, tuple(file for file in loaded if file not in own))
        return [(own, above) for own, above in found.items() if not any({*own} < {*each} for each in found)]


def _loads(loading: Loading) -> Iterator[tuple[str, str, str]]:
    for agent in {*loading.team, *_POSSIBLE_AGENTS}:
        for folder in ("", *loading.folders):
            yield from ((file, agent, folder) for file in loading.in_folder(agent, folder))
    for agent, files in loading.always.items():
        yield from ((file, agent, "") for file in files)
    for rule in loading.rules:
        yield rule.file, rule.mechanism.agent, "" if rule.always else f":{rule.file}"


# Code, and bare numbers, flags, paths and addresses.
_PARTICULAR = re.compile(rf"{CODE_SPAN.pattern}|[^\s`*()\[\],;\"]+")
_IS_EXACT = re.compile(r"^`|\d|^--\w|\w[/_]\w|\w\w\.\w\w")
# Two wordings of one rule differ in a few words. More than these, or than a third, are a detail.
_MOST_OTHER_TERMS = 3


def particulars(text: str) -> frozenset[str]:
    """What no other word can stand for."""
    words = (each.rstrip(".:!?") for each in _PARTICULAR.findall(text))
    exact = {each.strip("`") for each in words if _IS_EXACT.search(each)}
    return frozenset(exact | ({"a ban"} if wording(text).forbidden else set()))


def says_it_all(kept: str, removed: str) -> bool:
    """Whether the one line can stand for both as it is."""
    words = {each.strip("`").rstrip(".:!?") for each in _PARTICULAR.findall(kept)}
    lost = terms(removed) - wording(kept).words
    return (
        agree(wording(kept), wording(removed))
        and not _differ_in_one_word(kept, removed)
        and particulars(removed) <= particulars(kept) | words
        and len(lost) <= min(_MOST_OTHER_TERMS, len(terms(removed)) // 3)
    )


def _differ_in_one_word(first: str, second: str) -> bool:
    """Such lines are as likely to clash as to agree, as with "tabs" and "spaces"."""
    ours, theirs = (re.findall(r"\w+", line.casefold()) for line in (first, second))
    return len(ours) == len(theirs) and sum(map(str.__ne__, ours, theirs)) == 1


_ALIKE = 0.75
_MOST_HOPS = 12


@dataclass(frozen=True)
class RuleDate:
    """`commit` brought these very words, `at` that time. `first` brought what they may only be a rewording of."""

    commit: str
    at: datetime
    first: str


class RuleDates:
    def __init__(self, repository: Repository, base: str) -> None:
        self._repository = repository
        self._base = base
        self._sentences = cache(self._read)

    def written(self, file: str, words: str) -> RuleDate | None:
        """Of their first sentence. None if this clone's history cannot tell."""
        sentence = sentences(words)[0]
        with self._repository.suppress_if_incomplete():
            exact = self._origin(self._base, file, sentence, lambda old, new: _plain(old) == _plain(new))
            first = exact and self._origin(*exact, _may_be_reworded)
            if not (exact and first):
                return None
            seconds = self._git("log", "-1", "--no-show-signature", "--format=%ct", exact[0], "--")
            return RuleDate(exact[0], at, first[0]) if (at := commit_time(seconds)) else None
        return None

    def is_later(self, one: RuleDate, other: RuleDate) -> bool:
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
