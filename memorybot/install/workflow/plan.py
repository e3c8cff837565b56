"""What `init` does with the workflow file. Deciding comes first, so that bad input changes nothing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from memorybot.install.workflow.file import Workflow, prefix_condition, read_workflow, render, source_line
from memorybot.install.workflow.provenance import own_source
from memorybot.install.workflow.spec import Source, given_source


@dataclass(frozen=True)
class Plan:
    """`missing_lines` are what a file that a person edited lacks: only they may change it."""

    outcome: Literal["created", "updated", "current", "edited"]
    source: Source | None
    to_write: Workflow | None = None
    missing_lines: tuple[str, ...] = ()


def plan_workflow(root: Path, branch_prefix: str, spec: str | None) -> Plan:
    given = None if spec is None else given_source(spec, root)
    existing = read_workflow(root)
    earlier = existing.source() if existing else None
    source = given or (earlier if earlier and earlier.is_given else own_source() or earlier)
    text = render(source, branch_prefix)
    if existing is None:
        return Plan("created", source, Workflow(text))
    if existing.text == text:
        return Plan("current", source)
    if not existing.is_edited:
        return Plan("updated", source, Workflow(text, existing.newline))
    missing = []
    if source and not (earlier and earlier.spec == source.spec):
        missing.append(f"under the top `env:`, {source_line(source)}")
    if branch_prefix not in existing.branch_prefixes():
        missing.append(f"in the sync job's `if:`, {prefix_condition(branch_prefix)}")
    return Plan("edited", source, missing_lines=tuple(missing))
