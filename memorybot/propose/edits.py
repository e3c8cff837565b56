"""Turns changes into proposals, any subset of which applies cleanly."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from memorybot.config import Settings
from memorybot.instructions.edit import NoPlaceError, is_catalogue, is_introduced
from memorybot.instructions.markdown import HEADING_SEPARATOR, Document, Section
from memorybot.instructions.paths import is_command
from memorybot.instructions.safety import problem_in_skill
from memorybot.instructions.skills import makes_skill, problem_with_skill, skill_text
from memorybot.instructions.tokens import body_size, listing_size, team_weights, tokens
from memorybot.propose.kinds import Change
from memorybot.propose.places import Place, Places
from memorybot.records import Decision, Dropped, Edit, Lesson, Load, Proposal
from memorybot.redact import needs_redaction
from memorybot.text import one_line, printable
from memorybot.wording import terms


def growth_by(places: Places, edits: Sequence[Edit]) -> dict[str, int]:
    """Return the bytes that the edits add to each agent's load."""
    growths = [_growth(places, edit) for edit in edits]
    return {agent: sum(growth[agent] for growth in growths) for agent in places.loading.team}


def with_load(proposal: Proposal, places: Places, settings: Settings) -> Proposal:
    """Add what agents always load before and after the proposal, if that changes."""
    now, growth = team_weights(places.loading), growth_by(places, proposal.edits)
    before, after = max(now.values()), max(size + growth[agent] for agent, size in now.items())
    load = Load(before=tokens(before), after=tokens(after), budget=settings.token_budget)
    return proposal.but(load=load) if load.after != load.before else proposal


def _growth(places: Places, edit: Edit) -> dict[str, int]:
    files, loading = places.files, places.loading
    edited = Document(places.edited(edit))
    if makes_skill(edit):
        name = edit.file.split("/")[-2]
        return {
            agent: listing_size(edited)
            * any(
                files.vacancy(f"{folder}/{name}/SKILL.md") == edit.file
                for folder in loading.skill_folders(agent)
            )
            for agent in loading.team
        }
    change = body_size(edited) - body_size(files.document(edit.file))
    return {agent: change * (edit.file in paths) for agent, paths in loading.always.items()}


_NEW_HEADING = "Conventions"
_NEW_HEADING_IN_A_SKILL = "Rules"
# A longer or deeper title is about something narrower than the topic that it happens to name.
_MAX_LEVEL = 3
_MAX_TITLE_TERMS = 4

# What a rule mentions, then the titles to look for, best first.
_TOPICS = (
    (
        r"prs?|pull requests?",
        r"prs?|pull requests?",
        r"github(?! actions| workflows)|git workflow|contributing|reviews?",
        r"^git$",
    ),
    (
        r"commit\w*|branch\w*|push\w*|rebas\w+|squash\w*|git",
        r"^git$|git workflow|version control",
        r"(?<!pre-)commits?",
    ),
    (
        r"releases?|publish\w*|change(?:set|log)s?|deploy\w*",
        r"releas\w+|publishing|change(?:set|log)s?|deploy\w*",
    ),
    (r"tests?|testing|e2e|mocks?|fixtures?|pytest", r"^testing$|^tests$", r"tests?|testing"),
    (r"docs?|documentation|readme", r"docs|documentation"),
    (r"migrations?|database|sql|schema", r"migrations?|database"),
    (
        r"dependenc\w+|p?npm|yarn|pip|uv|lockfile",
        r"dependencies|package manage\w+",
        r"tooling|(?<!cli )commands|set-?up",
    ),
    (r"lint\w*|formatt\w+|^format", r"lint\w*|formatting", r"style|code quality"),
    (r"imports?|comments?|naming|types?|exports?|log\w*|docstrings?", r"style|coding \w+"),
    (r"secrets?|credentials?", r"security|secrets"),
)
# Titles under which a rule would read as one more example, or one more thing never to do.
_CAPTIVE = re.compile(
    r"^\W*(?:do not|never|avoid)\W*$|\b(?:don'?ts|don't\W*$|examples?|samples?|templates?|mistakes|anti-?patterns"
    r"|to avoid|not to|when to use|(?:output|report|response) format|expected|troubleshooting)\b",
    re.IGNORECASE,
)
REFERENCE_TITLE = re.compile(
    r"\b(?:structure|layout|architecture|overview|director(?:y|ies)|tree|stack|glossary|endpoints|background"
    r"|references?|resources|links|see also|further reading|contents|(?:key|important|related) files"
    r"|how it works|implementation details)\b",
    re.IGNORECASE,
)
_STEP = re.compile(
    r"^\W*(?:\d+[.):]|(?:step|phase|stage) \d)|\b(?:steps|procedure|workflows?)\W*$", re.IGNORECASE
)
# What a title calls rules in general, best first, and the words that do not narrow it.
_GENERAL = tuple(
    map(
        terms,
        (
            "rules conventions guidelines",
            "standards practices principles policies constraints",
            "notes gotchas tips",
            "workflow",
        ),
    )
)
_BROAD = frozenset().union(
    *_GENERAL,
    terms(
        "general project repo development dev important key core critical main common basic essential other"
    ),
    terms("additional golden ground house team code coding engineering working best agent ai contributing"),
    terms("instructions patterns commands style quality implementation mandatory specific"),
)


def fitting_sections(document: Document, in_skill: bool) -> list[Section]:
    """Not those where a rule would read as an example, a step, a thing never to do, or a link or file."""
    return [section for section in document.open_sections() if _fits(document, section, in_skill)]


def titles_of(document: Document, section: Section) -> list[str]:
    """Its own and those above it, without the file's title."""
    titles = section.path.split(HEADING_SEPARATOR)
    return titles[1:] if titles[0] == document.title else titles


def _fits(document: Document, section: Section, in_skill: bool) -> bool:
    titles = titles_of(document, section)
    if _CAPTIVE.search(section.title) or any(_CAPTIVE.search(title) for title in titles):
        return False
    last = next(reversed(document.own_blocks(section)), None)
    if in_skill and (any(map(_STEP.search, titles)) or (last and last.type == "ordered_list")):
        return False
    if in_skill and not titles and len(document.sections) > 2:  # Its introduction.
        return False
    if _generality(document, section) is not None:
        return True
    if last and last.type == "bullet_list":
        is_foreign = is_catalogue(last) or is_introduced(last)
    else:
        # In a skill, a bullet after steps or a sample would seem to belong to them.
        is_foreign = in_skill and not (last and last.type == "paragraph")
    return not is_foreign and not any(map(REFERENCE_TITLE.search, titles))


def _is_broad(document: Document, title: str) -> bool:
    """The file's title names the project, or the skill, and so narrows nothing."""
    return terms(title) <= _BROAD | terms(document.title or "")


def _generality(document: Document, section: Section) -> int | None:
    """The rank of a title such as "Key Conventions". None for any other, such as "Naming Conventions"."""
    titles = titles_of(document, section)
    if not titles or not all(_is_broad(document, title) for title in titles):
        return None
    return next((rank for rank, words in enumerate(_GENERAL) if words & terms(section.title)), None)


def choose_heading(rule: str, document: Document, in_skill: bool = False) -> str:
    sections = [section for section in fitting_sections(document, in_skill) if section.level <= _MAX_LEVEL]
    for pattern in _topic_titles(rule):
        if named := [each for each in sections if _is_on(pattern, rule, document, each)]:
            return min(named, key=_narrowness).path
    ranked = [(rank, each) for each in sections if (rank := _generality(document, each)) is not None]
    if ranked:
        return min(ranked, key=lambda each: (each[0], _narrowness(each[1])))[1].path
    only = document.sections[-1]
    is_bare = not only.blocks and only.level == 1 and not only.title.endswith(".md")
    is_one_list = only.blocks and only.blocks[-1].type == "bullet_list"
    is_all = all(each is only or not (each.blocks or each.level) for each in document.sections)
    if is_all and (is_bare or is_one_list) and _fits(document, only, in_skill):
        return only.path
    return _NEW_HEADING_IN_A_SKILL if in_skill else _NEW_HEADING


def _is_on(topic: str, rule: str, document: Document, section: Section) -> bool:
    """A "Testing" under "Payments" is only for a rule on payments."""
    named = re.compile(rf"\b(?:{topic})\b", re.IGNORECASE)
    return (
        bool(named.search(section.title) and titles_of(document, section))
        and len(terms(section.title)) <= _MAX_TITLE_TERMS
        and all(
            _is_broad(document, title) or named.search(title) or terms(title) - _BROAD <= terms(rule)
            for title in titles_of(document, section)[:-1]
        )
    )


def _topic_titles(rule: str) -> list[str]:
    """Of the topic that the rule mentions first."""
    mentions = ((re.search(rf"\b(?:{words})\b", rule, re.IGNORECASE), titles) for words, *titles in _TOPICS)
    return min(((match.start(), titles) for match, titles in mentions if match), default=(0, []))[1]


def _narrowness(section: Section) -> tuple[int, int]:
    return section.level, len(terms(section.title))


def in_style(rule: str, document: Document, heading: str) -> str:
    """Drops the full stop where the list that it joins has none."""
    items = [
        node.children[0].children[0].content
        for section, node in document.nodes("list_item")
        if section.path == heading and node.children and node.children[0].type == "paragraph"
    ]
    bare = items and 2 * sum(item.endswith(".") for item in items) < len(items)
    return rule.removesuffix(".") if bare and ". " not in rule else rule


def propose(
    changes: Iterable[Change], places: Places, settings: Settings, now: datetime
) -> tuple[list[Proposal], list[Dropped]]:
    placed: list[Proposal] = []
    dropped = []
    opened = (Decision(outcome="open", at=now),)
    for change in changes:
        edit = _edit(change, places, [each.edit for each in placed])
        if isinstance(edit, Dropped):
            dropped.append(edit)
        else:
            placed.append(
                Proposal(
                    lesson=change.lesson,
                    kind=change.kind,
                    edit=edit,
                    reason=change.reason,
                    decisions=opened,
                    has_private_words=change.has_private_words,
                )
            )
    return [with_load(each, places, settings) for each in placed], dropped


def _edit(change: Change, places: Places, earlier: Sequence[Edit]) -> Edit | Dropped:
    lesson = change.lesson
    if change.kind == "skill":
        return _new_skill(lesson, places, earlier)
    if "\n" in change.text or printable(change.text) != change.text:  # It may have come from a ref.
        return Dropped(lesson=lesson, why="unsafe", detail="it is not one line of text")
    edit = change.edit or _placed_by_code(change, places)
    if _is_skill_or_command(edit.file, places) and (problem := problem_in_skill(change.text)):
        return Dropped(lesson=lesson, why="unsafe", detail=problem)
    try:
        if rival := next((each for each in earlier if _clash(each, edit)), None):
            raise NoPlaceError(f"another proposal changes the same part of {rival.file}")
        places.edited(edit)
    except NoPlaceError as error:
        return Dropped(lesson=lesson, why="no_place", detail=str(error))
    return edit


def _placed_by_code(change: Change, places: Places) -> Edit:
    old = change.replaces
    place = Place(old.file) if old else places.place_for(change.lesson)
    document = places.document(place)
    heading = old.heading if old else choose_heading(change.text, document, place.file in places.files.skills)
    new = in_style(change.text, document, heading)
    return Edit(
        file=place.file, heading=heading, old=old.text if old else "", new=new, template=place.template
    )


def _is_skill_or_command(file: str, places: Places) -> bool:
    return file in places.files.skills or is_command(file)


def _clash(first: Edit, second: Edit) -> bool:
    """Two rewrites of one rule, or two new files of one name for different folders."""
    same_rule = bool(first.old) and (first.heading, first.old) == (second.heading, second.old)
    return first.file == second.file and (same_rule or first.template != second.template)


def _new_skill(lesson: Lesson, places: Places, earlier: Sequence[Edit]) -> Edit | Dropped:
    procedure, summary = lesson.procedure, one_line(lesson.text)
    if procedure is None:
        return Dropped(lesson=lesson, why="no_place", detail="its steps are not known in this clone")
    if problem := problem_with_skill(procedure, summary):
        return Dropped(lesson=lesson, why="unsafe", detail=problem)
    if existing := places.skills.named(procedure.name, lesson.agent):
        return Dropped(lesson=lesson, why="covered", detail=f"{existing.file} is a skill of that name")
    file = places.skills.new_file(procedure.name, lesson.file, lesson.agent)
    text = skill_text(procedure, summary)
    if file is None:
        detail = "its folder is ignored by git, leads outside the repository, or holds an uncommitted skill"
        return Dropped(lesson=lesson, why="no_place", detail=detail)
    if reason := places.files.why_generated(file):
        return Dropped(lesson=lesson, why="no_place", detail=reason)
    if any(each.file == file for each in earlier):
        return Dropped(lesson=lesson, why="no_place", detail=f"another proposal makes {file}")
    if needs_redaction(text) or "~/" in text:
        return Dropped(lesson=lesson, why="unsafe", detail="it holds a secret, an address or a home path")
    return Edit(file=file, heading="", new=summary, template=text)
