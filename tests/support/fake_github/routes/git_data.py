"""Blobs, trees and commits, as real objects in the bare repository."""

from base64 import b64decode
from datetime import datetime

from tests.support.fake_github import shapes
from tests.support.fake_github.clock import now, stamp
from tests.support.fake_github.objects import Identity
from tests.support.fake_github.routes.table import RefusedError, Routes
from tests.support.fake_github.state import BOT

routes = Routes()


def _existing(github, sha, kind):
    if github.objects.kind(sha) != kind:
        raise RefusedError(422, f"{sha} is not a valid {kind}")
    return sha


@routes.on("POST", "/git/blobs", writes="contents")
def create_blob(github, call):
    content = call.body["content"]
    sha = github.objects.write_blob(b64decode(content) if call.body.get("encoding") == "base64" else content)
    return 201, {"sha": sha, "url": shapes.api(github, f"/git/blobs/{sha}")}


def _entry_sha(github, entry):
    if "content" in entry:
        return github.objects.write_blob(entry["content"])
    return entry["sha"] and _existing(github, entry["sha"], entry["type"])


@routes.on("POST", "/git/trees", writes="contents")
def create_tree(github, call):
    base = call.body.get("base_tree")
    if base and not github.objects.tree_of(base):
        raise RefusedError(422, "base_tree is not a valid tree oid")
    if not call.body["tree"]:
        raise RefusedError(422, "Invalid tree info")
    entries = [(entry["mode"], _entry_sha(github, entry), entry["path"]) for entry in call.body["tree"]]
    sha = github.objects.write_tree(base, entries)
    return 201, shapes.git_tree(github, sha, github.objects.read_tree(sha))


@routes.on("GET", r"/git/trees/(.+)")
def get_tree(github, call, name):
    if not (sha := github.objects.tree_of(name)):
        raise RefusedError(404, "Not Found")
    options = ("-r", "-t") if "recursive" in call.query else ()
    return 200, shapes.git_tree(github, sha, github.objects.read_tree(sha, *options))


def _identity(given):
    return given and Identity(
        given["name"], given["email"], datetime.fromisoformat(given.get("date", stamp()))
    )


@routes.on("POST", "/git/commits", writes="contents")
def create_commit(github, call):
    request = call.body
    tree = _existing(github, request["tree"], "tree")
    parents = [_existing(github, parent, "commit") for parent in request.get("parents", [])]
    bot = Identity(BOT, f"41898282+{BOT}@users.noreply.github.com", now())
    author = _identity(request.get("author")) or (bot if github.token_is_bot else Identity.of("maintainer"))
    github_signs = github.token_is_bot and not request.keys() & {"author", "committer", "signature"}
    committer = None if github_signs else _identity(request.get("committer")) or author
    sha = github.objects.write_commit(
        tree, parents, request["message"], author, committer, request.get("signature")
    )
    return 201, shapes.git_commit(github, github.objects.read_commit(sha))


@routes.on("GET", r"/git/commits/([0-9a-f]{40})")
def get_commit(github, call, sha):
    if github.objects.kind(sha) != "commit":
        raise RefusedError(404, "Not Found")
    return 200, shapes.git_commit(github, github.objects.read_commit(sha))
