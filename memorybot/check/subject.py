"""What every kind of check looks at."""

import posixpath
import re
from functools import cache, cached_property
from itertools import islice

from memorybot.check.lines import Line, lines_in
from memorybot.git import OFFLINE
from memorybot.knowledge.files import Files
from memorybot.knowledge.history import History
from memorybot.knowledge.paths import is_for_agents, is_skill
from memorybot.text import decoded

_SKILLS = re.compile(r"^(?:.*?/)??\.\w+/skills(?=/|$)")
# What is kept there is written for another project.
_FOR_OTHERS = re.compile(
    r"(?:^|/)(?:(?:templates?|examples?|samples?)/[^/]+|assets|(?>\w*?fixture)\w*|test-?data)/"
)
# Below the root, `docs/agents.md` is a doc.
_DOC = re.compile(r"/(?:agents|claude|gemini)\.md$")
_ENDINGS = (".md", ".mdc", "rules")
_TWINS = ("CLAUDE.md", "AGENTS.md")


class Subject:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.history = History(files)
        self.text_at = cache(self._read_at)
        # Sentences, which the searches add, about what they could not check.
        self.unchecked: list[str] = []

    @cached_property
    def checked(self) -> list[str]:
        """The real path of each instruction file, rule and skill, and of the Markdown that they import."""
        files = self.files
        ours = [path for path in files.ours if not _FOR_OTHERS.search(_SKILLS.split(path)[0] or "")]
        # A skill that is not in an agent's own folder is a product, which no agent loads here.
        named = (
            files.real(path)
            for path in ours
            if is_for_agents(path) and not (is_skill(path) or _DOC.search(path))
        )
        folders = {
            ".claude/rules",
            ".claude/skills",
            *(found[0] for path in ours if "skills" in path and (found := _SKILLS.match(path))),
        }
        linked = (
            real for folder in sorted(folders) for shown, real in files.walk(folder) if is_for_agents(shown)
        )
        return files.loaded(list(dict.fromkeys(filter(None, (*named, *linked)))))

    @cached_property
    def lines(self) -> list[Line]:
        return [line for path in self.checked for line in lines_in(path, self.files.document(path))]

    def said_before(self, commit: str | None, file: str, words: str) -> bool:
        """Whether the file had these words just before a commit, or at HEAD. It may have changed its name since."""
        folder, name = posixpath.split(file)
        twins = (posixpath.join(folder, each) for each in _TWINS)
        ending = f"/{posixpath.basename(folder)}/{name}"
        former = (
            old
            for old in self._former_files
            if (f"/{old}".endswith(ending) or old.rpartition("/")[0] == folder) and is_for_agents(old)
        )
        revision = f"{commit}^" if commit else "HEAD"
        return any(words in self.text_at(revision, path) for path in (file, *twins, *islice(former, 2)))

    @cached_property
    def _former_files(self) -> list[str]:
        return [path for path in self.history.deleted if path.endswith(_ENDINGS)]

    def _read_at(self, revision: str, path: str) -> str:
        repository = self.files.repository
        with repository.suppress_if_incomplete():
            return decoded(repository.read(revision, path, OFFLINE) or b"", "replace")
        return ""
