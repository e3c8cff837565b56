"""Which of the repository's skills a lesson corrects, and where a new skill goes."""

import posixpath
import re
from collections.abc import Iterable

from memorybot.knowledge.files import Files
from memorybot.knowledge.loading import SHARED_SKILLS, Loading
from memorybot.knowledge.skills import Skill, skills_in
from memorybot.propose.subject import EVERYWHERE
from memorybot.records import Lesson, Quote
from memorybot.wording import terms

# Words that most descriptions hold, whatever the skill is about.
_COMMON = terms("skill invoke user ask repo project code file change run work new task agent one")
# It must be known before the skill is loaded.
_SAYS_TO_USE_A_SKILL = re.compile(
    r"\b(?:use|invoke|load|run|follow|read)\b[^,.;]{0,60}\bskills?\b", re.IGNORECASE
)


class SkillPlaces:
    def __init__(self, files: Files, loading: Loading) -> None:
        self._files = files
        self._loading = loading
        # Of two copies, the one that the most used agent loads.
        loaded = loading.skills_of(loading.team[0])
        self._skills = sorted(skills_in(files), key=lambda skill: skill.file not in loaded)

    def named(self, name: str, agent: str | None = None) -> Skill | None:
        """Return the skill of this name. Given an agent, a copy that only others load does not count."""
        found = (skill for skill in self._skills if name.lower() in skill.names)
        return next((skill for skill in found if self._loading.sees(agent, skill.file)), None)

    def corrected_by(self, lesson: Lesson) -> Skill | None:
        """Return the one skill that everyone who said it was using."""
        if EVERYWHERE.search(lesson.text) or _SAYS_TO_USE_A_SKILL.search(lesson.text):
            return None
        skills = {self._in_use(quote, lesson) for quote in lesson.quotes if quote.origin.speaker == "human"}
        return skills.pop() if len(skills) == 1 else None

    def _in_use(self, quote: Quote, lesson: Lesson) -> Skill | None:
        setting = quote.origin.setting
        skill = self.named(setting.skill, lesson.agent)
        if skill is None or EVERYWHERE.search(quote.text):
            return None
        subject = terms(" ".join([*skill.names, skill.description])) - _COMMON
        return skill if setting.turns_ago <= 1 or subject & terms(lesson.text) else None

    def new_file(self, name: str, proposed: str, agent: str | None = None) -> str | None:
        """Return where it was `proposed` before, or else a folder that `agent` and most of the team load.

        One that holds skills already comes first.
        """
        if proposed.endswith(f"/{name}/SKILL.md") and (file := self._files.vacancy(proposed)):
            return file
        loading = self._loading
        team = list(dict.fromkeys([*loading.team, *loading.readers(agent)]))
        loaded = [folder for member in team for folder in loading.skill_folders(member)]

        def seen(folders: Iterable[str]) -> list[str]:
            return [folder for folder in folders if loading.sees(agent, f"{folder}/{name}/SKILL.md")]

        used = seen(filter(loading.skills_under, dict.fromkeys([*loaded, SHARED_SKILLS])))
        usual = seen(loading.skill_folders(member)[0] for member in team)
        folders = sorted(used or self._own_folders(agent) or usual, key=loaded.count, reverse=True)
        return next(filter(None, (self._files.vacancy(f"{each}/{name}/SKILL.md") for each in folders)), None)

    def _own_folders(self, agent: str | None) -> list[str]:
        """Those that the instructions name. Skills elsewhere may be ones that the project ships to its users."""
        paths = {*self._loading.always_by_any, self._loading.root_file(agent)}
        text = " ".join(
            self._files.document(path).text() for path in paths if self._loading.sees(agent, path)
        )
        folders = (posixpath.dirname(posixpath.dirname(skill.file)) for skill in self._skills)
        return [folder for folder in dict.fromkeys(folders) if folder[:1] not in "." and f"{folder}/" in text]
