"""Holds the product's requests and the fake's replies to GitHub's OpenAPI description."""

import json
import re
from datetime import datetime
from functools import cache, reduce
from operator import getitem

from jsonschema import Draft4Validator, FormatChecker
from jsonschema.exceptions import best_match

from tests.support.fake_github.routes import graphql

_FORMATS = FormatChecker(formats=())
# Any route can answer these, though the description lists them for few.
_COMMON_REFUSALS = (401, 403, 404)


@_FORMATS.checks("date-time", raises=ValueError)
def _is_moment(value):
    return not isinstance(value, str) or datetime.fromisoformat(value).tzinfo is not None


@cache
def load(path):
    return Description(json.loads(path.read_bytes()))


class Description:
    def __init__(self, document):
        self._document = document
        self._resolved = {}
        self._operations = {}
        self._passed = set()
        # The one known error in the description: once a fork is deleted, GitHub sends null for these.
        for name in ("pull-request", "pull-request-simple"):
            head = document["components"]["schemas"][name]["properties"]["head"]["properties"]
            for field in ("repo", "user"):
                head[field] = {"anyOf": [head[field], {"type": "null"}]}
        # Fewest placeholders first, so that /pulls/comments is not taken for /pulls/{pull_number}.
        self._templates = [
            (re.compile(re.sub(r"\{[^}]+\}", "[^/]+", template)), template)
            for template in sorted(document["paths"], key=lambda path: path.count("{"))
        ]

    def violations(self, exchanges):
        return [
            f"{exchange.method} {exchange.path}: {violation}"
            for exchange in exchanges
            if exchange.path not in graphql.PATHS
            for violation in self._check(exchange)
        ]

    def _check(self, exchange):
        operation = self._operation(exchange.method.lower(), exchange.path)
        if not operation:
            yield "GitHub has no such route"
            return
        yield from self._check_query(operation, exchange.query)
        yield from self._check_body(operation, exchange.body)
        if not exchange.injected:
            yield from self._check_reply(operation, exchange.status, exchange.reply)

    def _check_query(self, operation, query):
        known = {
            parameter["name"]: parameter["schema"]
            for parameter in operation["parameters"]
            if parameter["in"] == "query"
        }
        for name, text in query.items():
            if name not in known:
                yield f"unknown query parameter {name}"
            else:
                value = int(text) if known[name].get("type") == "integer" and text.isdigit() else text
                yield from self._errors(f"query parameter {name}", known[name], value)

    def _check_body(self, operation, body):
        expected = operation.get("requestBody", {})
        if body is None:
            if expected.get("required"):
                yield "the request needs a body"
        elif not expected:
            yield "the request takes no body"
        else:
            schema = _json_schema(expected)
            yield from self._errors("request", schema, body)
            # The schemas allow any other field, and GitHub would silently ignore a misspelt one.
            yield from (f"unknown request field {name}" for name in body if name not in schema["properties"])

    def _check_reply(self, operation, status, reply):
        expected = operation["responses"].get(str(status))
        if expected is None and status not in _COMMON_REFUSALS:
            yield f"GitHub does not answer {status} here"
        elif expected and "content" in expected:
            yield from self._errors("reply", _json_schema(expected), reply)
        elif status >= 400:
            yield from self._errors(
                "reply", self._resolve({"$ref": "#/components/schemas/basic-error"}), reply
            )
        elif reply is not None:
            yield f"a reply of {status} has no body"

    def _errors(self, what, schema, value):
        if schema.get("type") == "array" and isinstance(value, list):
            for item in value:
                yield from self._errors(f"{what} item", schema["items"], item)
            return
        # Listings repeat the same pull requests, and checking one takes milliseconds.
        key = id(schema), hash(json.dumps(value))
        if key not in self._passed:
            if error := best_match(Draft4Validator(schema, format_checker=_FORMATS).iter_errors(value)):
                yield f"{what} at {error.json_path}: {error.message[:200]}"
            else:
                self._passed.add(key)

    def _operation(self, method, path):
        paths = self._document["paths"]
        for pattern, template in self._templates:
            if method in paths[template] and pattern.fullmatch(path):
                if (method, template) not in self._operations:
                    self._operations[method, template] = self._resolve(paths[template][method])
                return self._operations[method, template]
        return None

    def _resolve(self, node):
        """Inlines references, and says `nullable` as JSON Schema does."""
        if isinstance(node, list):
            return [self._resolve(child) for child in node]
        if not isinstance(node, dict):
            return node
        if reference := node.get("$ref"):
            if reference not in self._resolved:
                target = reduce(getitem, reference.split("/")[1:], self._document)
                self._resolved[reference] = self._resolve(target)
            return self._resolved[reference]
        resolved = {name: self._resolve(value) for name, value in node.items()}
        if node.get("nullable") is True:
            return {"anyOf": [resolved, {"type": "null"}]}
        return resolved


def _json_schema(message):
    return message["content"]["application/json"]["schema"]
