"""What all routes use: their table, refusals and paging."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple
from urllib.parse import urlencode

NOT_ACCESSIBLE = "Resource not accessible by integration"


class Call(NamedTuple):
    method: str
    path: str
    query: dict
    body: object


class Route(NamedTuple):
    method: str
    pattern: str
    writes: str | None
    answer: Callable


class Routes(list):
    def on(self, method, pattern, writes=None):
        """`pattern` follows /repos/OWNER/NAME. `writes` is the permission that the token needs."""

        def register(answer):
            self.append(Route(method, pattern, writes, answer))
            return answer

        return register


class RefusedError(Exception):
    def __init__(self, status, message, **details):
        self.status = status
        self.reply = {"message": message, "documentation_url": "https://docs.github.com/rest", **details}


def invalid(message):
    errors = [{"resource": "PullRequest", "code": "custom", "message": message}]
    return RefusedError(422, "Validation Failed", errors=errors)


def find_pull(github, number):
    if not 1 <= int(number) <= len(github.stored_pulls):
        raise RefusedError(404, "Not Found")
    return github.pull(int(number))


def paged(github, call, items, shape):
    page, size = int(call.query.get("page", 1)), min(int(call.query.get("per_page", 30)), 100)
    last = ceil(len(items) / size)
    pages = {"prev": page - 1, "first": 1} if page > 1 else {}
    pages |= {"next": page + 1, "last": last} if page < last else {}
    links = ", ".join(
        f'<{github.url}{call.path}?{urlencode(call.query | {"page": number})}>; rel="{relation}"'
        for relation, number in pages.items()
    )
    shown = [shape(github, item) for item in items[(page - 1) * size : page * size]]
    return 200, shown, {"Link": links} if links else {}
