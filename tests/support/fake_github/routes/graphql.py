"""The two mutations that change whether a pull request is a draft. Errors come with status 200."""

import re

from tests.support.fake_github.routes.table import NOT_ACCESSIBLE, RefusedError

PATHS = ("/graphql", "/api/graphql")
_MAKES_DRAFT = {"convertPullRequestToDraft": True, "markPullRequestReadyForReview": False}


def mutation_name(call):
    found = re.match(r"\s*mutation[^{]*\{\s*(\w+)", (call.body or {}).get("query", ""))
    return found[1] if found else ""


def answer(github, call):
    name = mutation_name(call)
    if name not in _MAKES_DRAFT:
        github.problems.append(f"unknown route: POST /graphql {call.body}")
        raise RefusedError(404, "Not Found")

    def error(kind, message):
        return 200, {"data": {name: None}, "errors": [{"type": kind, "path": [name], "message": message}]}

    given, draft = call.body["variables"]["input"], _MAKES_DRAFT[name]
    pull = next((pull for pull in github.stored_pulls if pull["node_id"] == given["pullRequestId"]), None)
    if not pull:
        return error("NOT_FOUND", f"Could not resolve to a node with the id '{given['pullRequestId']}'")
    if not (github.token_may_write("contents") and github.token_may_write("pull-requests")):
        return error("FORBIDDEN", NOT_ACCESSIBLE)
    if pull["state"] != "open":
        return error("UNPROCESSABLE", "The pull request is closed.")
    if draft and not github.allows_drafts:
        return error("UNPROCESSABLE", "Draft pull requests are not supported in this repository.")
    if pull["draft"] != draft:
        github.update(pull, draft=draft)
    result = {"clientMutationId": given.get("clientMutationId"), "pullRequest": {"isDraft": draft}}
    return 200, {"data": {name: result}}
