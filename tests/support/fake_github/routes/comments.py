"""Comments, review comments and reviews."""

from datetime import datetime

from tests.support.fake_github import shapes
from tests.support.fake_github.routes.table import Routes, find_pull, paged

routes = Routes()


def _on_pull(github, remarks, number):
    pull = find_pull(github, number)
    return [remark for remark in remarks if remark["number"] == pull["number"]]


def _selected(remarks, query):
    if "since" in query:
        since = datetime.fromisoformat(query["since"])
        remarks = [remark for remark in remarks if datetime.fromisoformat(remark["updated_at"]) >= since]
    if "sort" not in query:  # `direction` is ignored without it.
        return remarks
    field = f"{query['sort'].removesuffix('_at')}_at"
    return sorted(
        remarks, key=lambda remark: (remark[field], remark["id"]), reverse=query.get("direction") == "desc"
    )


@routes.on("GET", "/issues/comments")
def list_all_comments(github, call):
    return paged(github, call, _selected(github.comments, call.query), shapes.comment)


@routes.on("GET", r"/issues/(\d+)/comments")
def list_comments(github, call, number):
    return paged(
        github, call, _selected(_on_pull(github, github.comments, number), call.query), shapes.comment
    )


@routes.on("GET", "/pulls/comments")
def list_all_review_comments(github, call):
    return paged(github, call, _selected(github.review_comments, call.query), shapes.review_comment)


@routes.on("GET", r"/pulls/(\d+)/comments")
def list_review_comments(github, call, number):
    found = _selected(_on_pull(github, github.review_comments, number), call.query)
    return paged(github, call, found, shapes.review_comment)


@routes.on("GET", r"/pulls/(\d+)/reviews")
def list_reviews(github, call, number):
    return paged(github, call, _on_pull(github, github.reviews, number), shapes.review)
