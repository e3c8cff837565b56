"""Puts the pages together, behind the guard and one error boundary."""

import os
import traceback
from urllib.parse import quote, unquote

import jinja2
from flask import Flask, Response, request, send_from_directory
from werkzeug.exceptions import NotFound
from werkzeug.routing import BaseConverter

from memorybot import __version__, assets
from memorybot.errors import MemorybotError, as_failure
from memorybot.propose.drops import DROP_TITLES
from memorybot.viewer import formats, guard, proposals, runs, scorecard, search, sessions
from memorybot.viewer.access import Access
from memorybot.viewer.page import MissingError, page
from memorybot.viewer.paging import changed_url
from memorybot.viewer.site import Site


class _Name(BaseConverter):
    """An id may hold slashes and dots, which browsers and servers tidy away even when they are escaped."""

    def to_url(self, value: str) -> str:
        escaped = quote(value, safe="", errors="replace").replace("~", "%7E").replace(".", "%2E")
        return escaped.replace("%", "~")

    def to_python(self, value: str) -> str:
        return unquote(value.replace("~", "%"))


def create_app(site: Site, access: Access) -> Flask:
    folder = assets.folder("templates") / "viewer"
    app = Flask(__name__, template_folder=folder, static_folder=None)
    app.extensions["site"] = site
    app.url_map.converters["name"] = _Name
    app.jinja_options = {
        "autoescape": True,
        "undefined": jinja2.StrictUndefined,
        "lstrip_blocks": True,
    }
    app.jinja_env.filters |= formats.FILTERS
    app.jinja_env.tests |= formats.TESTS
    app.jinja_env.globals.update(
        site=site, version=__version__, changed_url=changed_url, drop_titles=DROP_TITLES
    )
    app.before_request(lambda: guard.check(access))
    app.after_request(guard.protect)
    app.register_error_handler(Exception, _explain)
    for module in (scorecard, proposals, runs, sessions, search):
        app.register_blueprint(module.pages)

    @app.get("/<any('viewer.css', 'icon.svg'):name>")
    def asset(name: str) -> Response:
        return send_from_directory(folder, name)

    return app


def _explain(error: Exception) -> tuple[str, int]:
    """Flask would log the request's address, and with it what was searched for."""
    if isinstance(error, NotFound):
        error = MissingError(
            f"The viewer has no page at {request.path}.", "Choose one from the top of this page."
        )
    if os.environ.get("MEMORYBOT_DEBUG") and not isinstance(error, MemorybotError):
        traceback.print_exception(error)
    failure = as_failure(error)
    title, status = ("Not found", 404) if isinstance(error, MissingError) else ("This cannot be shown", 500)
    return page("error", title=title, cause=failure.cause, remedy=failure.remedy), status
