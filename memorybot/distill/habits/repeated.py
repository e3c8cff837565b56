"""The same commands, run in the same order in several sessions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations, product

from memorybot.distill.habits.routine import STEPS, is_build, is_loop
from memorybot.distill.habits.sightings import Seen, grouped, sightings
from memorybot.distill.habits.templates import template
from memorybot.records import REPEATED, Action, Digest, Step, Turn
from memorybot.shell import Command, command_of

# With an edit that calls for them, as a schema does for a migration.
_FEWEST_COMMANDS = STEPS - 1
# A turn with more is a long piece of work, and any three of its commands may recur by chance.
_MOST_STEPS = 10
_NAMES_TASK = ("--", "-m", "compose", "exec", "run")

Head = tuple[str, ...]
# By the text of a step.
Heads = dict[str, Head]


@dataclass(frozen=True)
class Repeated:
    """`core` names the commands that set it apart, and `calls` has the first of them in each session."""

    core: list[str]
    steps: list[str]
    calls: list[Seen[Action]]


def repeated_runs(digests: Sequence[Digest]) -> Iterator[Repeated]:
    turns = [
        Seen(digest, turn)
        for digest in digests
        for turn in digest.turns
        if len(turn.steps) >= _FEWEST_COMMANDS
    ]
    heads = _heads(turns)
    groups = grouped(turns, lambda turn: _marks(turn, heads))
    taken: set[str] = set()
    for _, group in sorted(groups.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        seen = sightings(each for each in group if each.what.key not in taken)
        if seen and (found := _repeated(seen, heads)):
            taken.update(each.what.key for each in group)
            yield found


def _heads(turns: Sequence[Seen[Turn]]) -> Heads:
    """A last word that few sessions share is an argument, as in `tools/new.sh billing`, and no subcommand."""
    steps = (Seen(turn.digest, step) for turn in turns for step in turn.what.steps)
    heads: Heads = {}
    for head, group in grouped(steps, lambda step: [command_of(step.text).head]).items():
        is_rare = len({each.digest.family for each in group}) < REPEATED
        takes_name = len(head) > 1 and ("/" in head[-2] or (len(head) > 2 and head[-2] not in _NAMES_TASK))
        is_argument = is_rare and takes_name and head[0] != "gh" and "." not in head[-1]
        heads |= {each.what.text: head[:-1] if is_argument else head for each in group}
    return heads


def _distinctive(steps: Sequence[Step], heads: Heads) -> dict[Head, Command]:
    commands = ((heads[step.text], command_of(step.text)) for step in steps)
    return {head: command for head, command in commands if head and not is_loop(command)}


def _marks(turn: Turn, heads: Heads) -> Iterator[tuple[Head, ...]]:
    """Yield each three commands in their order, or an edit and the two after it."""
    distinctive = _distinctive(turn.steps, heads)
    is_scripted = turn.setting.skill and not turn.setting.turns_ago
    if is_scripted or not _FEWEST_COMMANDS <= len(distinctive) <= _MOST_STEPS:
        return
    for three in combinations(distinctive, STEPS):
        if sum(is_build(distinctive[head]) for head in three) <= 1:
            yield three
    for file, two in _after_edits(turn.steps, heads):
        yield (file,), *two


def _after_edits(steps: Sequence[Step], heads: Heads) -> Iterator[tuple[str, tuple[Head, ...]]]:
    """Only where the two are nearly all that was run, as any piece of work has edits."""
    if not any(step.after for step in steps) or len(_distinctive(steps, heads)) > STEPS:
        return
    for index, step in ((index, step) for index, step in enumerate(steps) if step.after):
        later = [head for head, each in _distinctive(steps[index:], heads).items() if not is_build(each)]
        yield from product(step.after, combinations(later, _FEWEST_COMMANDS))


def _repeated(seen: list[Seen[Turn]], heads: Heads) -> Repeated | None:
    columns = _in_common([each.what.steps for each in seen], heads)
    core = _distinctive([column[0] for column in columns], heads)
    is_small_part = any(len(_distinctive(each.what.steps, heads)) > 2 * len(core) for each in seen)
    edits = [[file for file in each[0].after if all(file in step.after for step in each)] for each in columns]
    if len(core) < (_FEWEST_COMMANDS if any(edits) else STEPS) or is_small_part:
        return None
    first = next(column for column in columns if heads[column[0].text] in core)
    calls: list[Seen[Action]] = [Seen(each.digest, step) for each, step in zip(seen, first, strict=True)]
    steps = []
    for column, changed in zip(columns, edits, strict=True):
        command = " ".join(template([command_of(each.text) for each in column]))
        if any("`" in each for each in (*changed, command)):
            return None
        steps += [*(f"Update `{file}`." for file in changed), f"Run `{command}`."]
    return Repeated([" ".join(head) for head in core], steps, calls)


def _in_common(runs: Sequence[Sequence[Step]], heads: Heads) -> list[list[Step]]:
    """For each command that all of them ran in this order, its step in each."""
    columns = [[step] for step in runs[0] if heads[step.text]]
    for run in runs[1:]:
        ours, theirs = [heads[each[0].text] for each in columns], [heads[each.text] for each in run]
        blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
        columns = [[*columns[a + offset], run[b + offset]] for a, b, size in blocks for offset in range(size)]
    return columns
