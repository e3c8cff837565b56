"""Finds the function that answers a request."""

import re
from urllib.parse import unquote

from tests.support.fake_github.routes import comments, git_data, graphql, pulls, repository
from tests.support.fake_github.routes.table import NOT_ACCESSIBLE, RefusedError

ROUTES = [route for module in (comments, git_data, pulls, repository) for route in module.routes]


def answer(github, call):
    if call.method == "POST" and call.path in graphql.PATHS:
        return graphql.answer(github, call)
    name, rest = re.fullmatch(r"(?:/repos/([^/]+/[^/]+))?(.*)", call.path).groups()
    if name and name != github.name:
        raise RefusedError(404, "Not Found")
    for route in ROUTES:
        if name and route.method == call.method and (found := re.fullmatch(route.pattern, rest)):
            if route.writes and not github.token_may_write(route.writes):
                raise RefusedError(403, NOT_ACCESSIBLE)
            return route.answer(github, call, *map(unquote, found.groups()))
    github.problems.append(f"unknown route: {call.method} {call.path}")
    raise RefusedError(404, "Not Found")
