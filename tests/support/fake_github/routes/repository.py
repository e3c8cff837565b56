"""The repository itself: who may write, its rules and its secrets."""

from base64 import b64decode, b64encode

from nacl.public import SealedBox

from tests.support.fake_github import shapes
from tests.support.fake_github.routes.table import RefusedError, Routes, paged
from tests.support.fake_github.state import user

routes = Routes()


@routes.on("GET", "")
def get_repository(github, call):
    return 200, shapes.repository(github, github.name) | {"network_count": 0, "subscribers_count": 0}


@routes.on("GET", r"/collaborators/([^/]+)/permission")
def get_permission(github, call, login):
    if login == "ghost":
        raise RefusedError(404, "ghost is not a user")
    role = github.permission_of(login)
    permission = {"maintain": "write", "triage": "read"}.get(role, role)
    account = shapes.account(github, user(login)) | {"role_name": role}
    return 200, {"permission": permission, "role_name": role, "user": account}


@routes.on("GET", r"/rules/branches/(.+)")
def list_rules(github, call, branch):
    source = {"ruleset_source_type": "Repository", "ruleset_source": github.name, "ruleset_id": 1}
    kinds = ["required_signatures"] if github.requires_signatures else []
    return paged(github, call, kinds, lambda _, kind: {"type": kind} | source)


def _guard_secrets(github):
    if github.refusal:
        raise RefusedError(403, github.refusal)


@routes.on("GET", "/actions/secrets")
def list_secrets(github, call):
    _guard_secrets(github)
    status, secrets, headers = paged(github, call, list(github.secrets), lambda _, name: shapes.secret(name))
    return status, {"total_count": len(github.secrets), "secrets": secrets}, headers


@routes.on("GET", "/actions/secrets/public-key")
def get_public_key(github, call):
    _guard_secrets(github)
    return 200, {"key_id": "1", "key": b64encode(bytes(github.secrets_key.public_key)).decode()}


@routes.on("PUT", r"/actions/secrets/(\w+)")
def put_secret(github, call, name):
    _guard_secrets(github)
    replaced = name in github.secrets
    sealed = b64decode(call.body["encrypted_value"])
    github.secrets[name] = SealedBox(github.secrets_key).decrypt(sealed).decode()
    return (204, None) if replaced else (201, {})
