"""Commits made through the API, which GitHub signs for an App's or a workflow's token."""

import base64
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from memorybot.github.connection import GitHub, GitHubError


@dataclass(frozen=True)
class File:
    """With no `content` it is deleted."""

    path: str
    mode: str = "100644"
    content: bytes | None = None


def requires_signatures(github: GitHub, branch: str) -> bool:
    """By the rulesets. Classic branch protection is hidden from a workflow's token."""
    path = f"rules/branches/{quote(branch, safe='')}"
    try:
        with github.explained():
            _, rules = github.request("GET", path, parameters={"per_page": 100})
    except GitHubError as error:
        # A server without rulesets, or a plan without them.
        if error.status == 404 or (error.status == 403 and "Upgrade to GitHub" in error.cause):
            return False
        raise
    return any(rule.get("type") == "required_signatures" for rule in rules)


def signed_commit(github: GitHub, parent: str, base_tree: str, files: list[File], message: str) -> str | None:
    """None if GitHub did not sign it, as with a person's token."""

    def create(kind: str, **fields: object) -> Any:
        return github.request("POST", f"git/{kind}", input=fields)[1]

    def entry(file: File) -> dict[str, str | None]:
        sha = None
        if file.content is not None:
            sha = create("blobs", content=base64.b64encode(file.content).decode(), encoding="base64")["sha"]
        return {"path": file.path, "mode": file.mode, "type": "blob", "sha": sha}

    with github.explained():
        tree = create("trees", base_tree=base_tree, tree=list(map(entry, files)))
        # Naming an author or a committer would stop GitHub from signing.
        commit = create("commits", message=message, tree=tree["sha"], parents=[parent])
    return str(commit["sha"]) if (commit.get("verification") or {}).get("verified") else None
