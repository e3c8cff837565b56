"""The edit step: has a model choose, word and place the changes, and checks each answer."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from memorybot.check.inventory import Inventory
from memorybot.engine.editor import Draft, Editor
from memorybot.engine.index import nearest
from memorybot.engine.replies import Edited
from memorybot.engine.verify import check_line
from memorybot.instructions.edit import NoPlaceError, addition_at, passage_at, replacement_at
from memorybot.instructions.markdown import Document
from memorybot.instructions.paths import is_command, is_for_agents
from memorybot.instructions.safety import problem_with
from memorybot.instructions.tree import is_within
from memorybot.propose.changes import Change, written_already
from memorybot.propose.places import Place, Places
from memorybot.records import Dropped, DropReason, Lesson, Passage, ProposalKind
from memorybot.text import cut_middle, one_line

_MOST_OFFERED = 6
_NEAREST = 3
_PURPOSE_LENGTH = 160
_BULLET = re.compile(r"^[-*+] ")
_LONGEST_HEADING = 80
# Of the model's own marks, from 1 to 5.
_SURE = 4
_AHEAD = "nothing has been merged since this was said, so no work of those sessions is in the repository"
_UNANSWERED = "the model has not worded it yet"
_NOTES: dict[ProposalKind, str] = {
    "rewrite": "Line {line} of {file} says otherwise, and is older. Replace what is wrong there, or skip it.",
    "sharpen": "Line {line} of {file} says this already, but people keep having to say it. If plainer words would"
    ' help, replace them there. Otherwise answer "written".',
}


class NarrowerFiles:
    """The skills, commands and folders' files that a model may choose for a rule, in place of the root file."""

    def __init__(self, places: Places) -> None:
        self._places = places

    def for_lesson(self, lesson: Lesson, passages: Sequence[Passage]) -> dict[str, str]:
        """Return the likeliest, each with when it is loaded. `passages` are those on the lesson's subject."""
        purposes, places = self._purposes, self._places
        if lesson.procedure or not purposes:
            return {}
        paths = list(purposes)
        (ranked,) = nearest([lesson.text], [f"{path} {purpose}" for path, purpose in purposes.items()])
        likely = dict.fromkeys(
            [
                *self._in_use(lesson),
                *(paths[number] for number in ranked[:_NEAREST]),
                *(passage.file for passage in passages if passage.file in purposes),
            ]
        )
        offered = [path for path in likely if places.is_seen(path, lesson) and self._is_editable(path)]
        return {path: purposes[path] for path in offered[:_MOST_OFFERED]}

    def _is_editable(self, path: str) -> bool:
        places = self._places
        is_ours = is_command(path) or places.is_instruction_file(path)
        return is_ours and bool(places.files.document(path).lines) and not places.files.why_generated(path)

    def _in_use(self, lesson: Lesson) -> list[str]:
        """Return those that were loaded when it was said, going by the skill in use and the files under work."""
        loading, settings = self._places.loading, [quote.origin.setting for quote in lesson.quotes]
        names = {setting.skill.lower() for setting in settings} - {""}
        touched = {file for setting in settings for file in setting.files}
        found = [
            *(skill.file for name in sorted(names) if (skill := self._places.skills.named(name))),
            *(
                path
                for path in self._commands
                if posixpath.basename(path).lower().removesuffix(".md") in names
            ),
            *(
                path
                for folder, paths in loading.folders.items()
                if any(is_within(file, folder) for file in touched)
                for path in paths
            ),
            *(rule.file for rule in loading.rules if any(map(rule.matches, touched))),
        ]
        return [path for path in found if path in self._purposes]

    @cached_property
    def _commands(self) -> list[str]:
        return [real for _, real in self._places.files.walk(".claude/commands") if is_command(real)]

    @cached_property
    def _purposes(self) -> dict[str, str]:
        files, loading = self._places.files, self._places.loading
        purposes = {
            path: f"loaded for work in {folder}/"
            for folder, paths in loading.folders.items()
            for path in paths
            # A docs/agents.md is likelier a page about agents than one for them.
            if files.behind_shim(path) == path and not (is_for_agents(path) and path.islower())
        }
        purposes |= {rule.file: f"loaded for {', '.join(rule.globs)}" for rule in loading.rules if rule.globs}
        for kind, paths in (("a skill", files.skills), ("a command", self._commands)):
            purposes |= {path: f"{kind}. {files.document(path).field('description')}" for path in paths}
        return {
            path: cut_middle(one_line(purpose), _PURPOSE_LENGTH)
            for path, purpose in purposes.items()
            if path not in loading.always_by_any
        }


def edit_changes(
    editor: Editor, changes: Sequence[Change], places: Places, inventory: Inventory, public_only: bool
) -> tuple[list[Change], list[Dropped]]:
    """Return the changes that got a line, the surest first, and the others with the reason.

    With `public_only`, the model sees no private quote, so that its lines may be published unread.
    """
    ready, asked, drafts = [], [], []
    for change in changes:
        lesson = change.lesson.quoting(lambda origin: not (public_only and origin.private))
        if change.edit or not lesson.quotes:
            ready.append(change)
        else:
            offered = _offered(change, places)
            asked.append((change, offered))
            documents = {place.file: places.document(place) for place in offered}
            drafts.append(Draft(lesson, documents, _note(change), _facts(lesson, places, inventory)))
    worded: list[tuple[int, Change]] = []
    dropped = []
    for (change, offered), draft, answer in zip(asked, drafts, editor.edit(drafts), strict=True):
        if answer is None:
            dropped.append(Dropped(lesson=change.lesson, why="waiting", detail=_UNANSWERED))
        elif isinstance(result := _checked(change, draft, offered, answer), Dropped):
            dropped.append(result)
        else:
            doubt = None if answer.worth >= _SURE else _declined(change, answer)
            worded.append((answer.worth, replace(result, has_private_words=draft.is_private, doubt=doubt)))
    return [*ready, *(change for _, change in sorted(worded, key=lambda pair: -pair[0]))], dropped


def _facts(lesson: Lesson, places: Places, inventory: Inventory) -> list[str]:
    files, first_said = places.files, min(quote.origin.at for quote in lesson.quotes)
    is_ahead = files.commit and files.repository.commit_as_of(files.commit, first_said) == files.commit
    return [*inventory.describe(" ".join(lesson.lines)), *([_AHEAD] if is_ahead else [])]


def _declined(change: Change, answer: Edited) -> Dropped:
    thought = one_line(answer.thought)
    return change.otherwise or _left_out(change.lesson, "declined", "" if problem_with(thought) else thought)


def _offered(change: Change, places: Places) -> list[Place]:
    """Return the root file and what it imports, and any narrower file that the change may belong in."""
    root = places.target_for(change.lesson)
    always = (path for path in sorted(places.loading.always_by_any) if places.is_seen(path, change.lesson))
    paths = [
        *(
            path
            for path in always
            if places.is_instruction_file(path) and places.files.behind_shim(path) == path
        ),
        *filter(None, [change.file, change.replaces.file if change.replaces else ""]),
    ]
    return [root, *(Place(path) for path in dict.fromkeys(paths) if path != root.file)]


def _note(change: Change) -> str:
    if old := change.replaces:
        return _NOTES["sharpen" if change.kind == "sharpen" else "rewrite"].format(
            line=old.line, file=old.file
        )
    if change.kind == "pointer" and change.text != change.lesson.text:
        return f"A doc explains this, but agents do not read it unprompted, so the line should name it: {change.text}"
    return ""


def _checked(change: Change, draft: Draft, offered: Sequence[Place], answer: Edited) -> Change | Dropped:
    lesson, shown = change.lesson, _own_text(draft)
    if answer.action == "skip":
        return _declined(change, answer)
    text = _BULLET.sub("", one_line(answer.text or ""))
    if lesson.procedure and answer.action == "add":
        procedure = lesson.procedure.but(name=one_line(answer.heading or ""), description=text)
        named = replace(change, lesson=lesson.but(text=text, procedure=procedure), text=text)
        return check_line(text, lesson, shown) or named
    place = next((place for place in offered if place.file == answer.file), None)
    if place is None:
        return _left_out(lesson, "no_place", "the model chose a file that it was not shown")
    document = draft.files[place.file]
    passage = passage_at(document, place.file, answer.line)
    if answer.action == "written":
        unproven = _left_out(
            lesson, "unverified", "the model called it written, but named no line that says it"
        )
        return written_already(lesson, "covered", passage) if passage else change.otherwise or unproven
    if answer.action == "add":
        return check_line(text, lesson, shown) or _addition(change, place, document, answer, text)
    return check_line(text, lesson, shown, replaced=passage.text if passage else "") or _replacement(
        change, place, document, answer, text
    )


def _replacement(
    change: Change, place: Place, document: Document, answer: Edited, text: str
) -> Change | Dropped:
    try:
        replacement = replacement_at(document, place.file, answer.line, one_line(answer.old or ""), text)
    except NoPlaceError as error:
        return _left_out(change.lesson, "no_place", str(error))
    kind = change.kind if change.kind in ("sharpen", "dispute") else "rewrite"
    return replace(change, kind=kind, text=text, edit=replacement)


def _addition(
    change: Change, place: Place, document: Document, answer: Edited, text: str
) -> Change | Dropped:
    lesson, heading = change.lesson, one_line(answer.heading or "")
    if change.replaces and change.otherwise:  # The old line would stay beside the new one.
        return change.otherwise
    if heading and (
        problem := check_line(heading.lstrip("# "), lesson, heading, max_length=_LONGEST_HEADING)
    ):
        return problem
    try:
        addition = addition_at(document, place.file, answer.line, heading, text)
    except NoPlaceError as error:
        return _left_out(lesson, "no_place", str(error))
    return replace(change, text=text, edit=addition.but(template=place.template))


def _own_text(draft: Draft) -> str:
    """Return where its line may take a name from. Another draft's words would outlive `forget` there."""
    said = (
        text for quote in draft.quotes for text in (quote.text, quote.message, quote.context, *quote.later)
    )
    files = (f"{path}\n{document.text()}" for path, document in draft.files.items())
    return "\n".join([*draft.lesson.lines, draft.note, *draft.facts, *said, *files])


def _left_out(lesson: Lesson, why: DropReason, detail: str) -> Dropped:
    return Dropped(lesson=lesson, why=why, detail=cut_middle(detail, 300))
