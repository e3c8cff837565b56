"""Admits only whoever has the printed address, since every user of the machine can reach the port."""

import secrets
from urllib.parse import urlencode

from flask import after_this_request, redirect, render_template, request
from werkzeug import Response
from werkzeug.datastructures import ImmutableMultiDict


class Access:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        # Not the token: a browser sends the cookie to every port of this host, where it may be logged.
        self._cookie = secrets.token_urlsafe(32)

    def check(self) -> Response | None:
        """None lets the request through to its page."""
        if "token" not in request.args:
            return None if _is_among(self._cookie, request.cookies.getlist(_cookie_name())) else _refusal()
        if not _is_among(self.token, request.args.getlist("token")):
            return _refusal()
        after_this_request(self._set_cookie)
        others = [(name, value) for name, value in request.args.items(multi=True) if name != "token"]
        # Only a browser is redirected, to clear its address bar. A script may keep no cookies.
        if "text/html" in request.headers.get("Accept", ""):
            return redirect(request.base_url + (f"?{urlencode(others)}" if others else ""), 303)
        request.args = ImmutableMultiDict(others)  # Pages build their links from these.
        return None

    def _set_cookie(self, response: Response) -> Response:
        # With Strict, the redirect would lose the cookie if the address was clicked in a web terminal.
        response.set_cookie(_cookie_name(), self._cookie, httponly=True, samesite="Lax")
        return response


def _cookie_name() -> str:
    """By the port that the browser sees, which `ssh -L` can change."""
    port = request.host.rpartition(":")[2]
    return f"memorybot-{port if port.isdecimal() else 80}"


def _is_among(secret: str, offered: list[str]) -> bool:
    # As bytes, since compare_digest raises for text that is not ASCII.
    return any(secrets.compare_digest(each.encode(errors="replace"), secret.encode()) for each in offered)


def _refusal() -> Response:
    """The page brings its own style, as the stylesheet is refused too."""
    nonce = secrets.token_urlsafe()
    policy = f"default-src 'none'; style-src 'nonce-{nonce}'; frame-ancestors 'none'"
    page = render_template("no_token.html", nonce=nonce)
    return Response(page, 403, {"Content-Security-Policy": policy}, "text/html")
