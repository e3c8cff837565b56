"""The scripts and tasks of a Python project, each with its definition. The name `*` stands for any."""

from collections.abc import Iterator
from typing import Any

Table = dict[str, Any]


def python_tasks(runner: str, content: Table) -> Table:
    """`task` is taskipy's program."""
    tool = content.get("tool", {})
    match runner:
        case "task":
            return dict(tool.get("taskipy", {}).get("tasks", {}))
        case "poe":
            return _poe(tool.get("poe", {}))
        case "pdm":
            return {**_console_scripts(content), **tool.get("pdm", {}).get("scripts", {})}
        case "hatch":
            return {**_console_scripts(content), **dict(_hatch(tool.get("hatch", {}).get("envs", {})))}
    return _console_scripts(content)


def _console_scripts(content: Table) -> Table:
    project, poetry = content.get("project", {}), content.get("tool", {}).get("poetry", {})
    is_computed = {"scripts", "entry-points"} & set(project.get("dynamic", ()))
    return {
        **({"*": ""} if is_computed else {}),
        **poetry.get("plugins", {}).get("console_scripts", {}),
        **poetry.get("scripts", {}),
        **project.get("gui-scripts", {}),
        **project.get("scripts", {}),
    }


def _poe(poe: Table) -> Table:
    tasks = {"*": ""} if "include" in poe or "include_script" in poe else {}
    for group in (poe, *poe.get("groups", {}).values()):
        tasks |= group.get("tasks", {})
    return tasks


def _hatch(environments: Table) -> Iterator[tuple[str, Any]]:
    """An environment has the scripts of its template, which is `default` unless it says otherwise."""
    for name in environments:
        lineage = [name]
        while (parent := environments.get(lineage[-1], {}).get("template", "default")) not in lineage:
            lineage.append(parent)
        for source in (environments.get(each, {}) for each in reversed(lineage)):
            for script, body in {**source.get("scripts", {}), **source.get("extra-scripts", {})}.items():
                yield f"{name}:{script}", body
                if name == "default":
                    yield script, body
