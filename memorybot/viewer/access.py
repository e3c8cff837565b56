"""Decides which requests are answered, and sets the security headers of every response."""

import re
import secrets
from urllib.parse import urlencode

from flask import after_this_request, redirect, render_template, request
from werkzeug import Response
from werkzeug.datastructures import ImmutableMultiDict

# Any port, so that it works through `ssh -L`.
_LOOPBACK_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?", re.IGNORECASE)
_READ_METHODS = ("GET", "HEAD")
_HEADERS = {
    # Or a forgotten session would live on in the browser's cache.
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none';"
        " frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


class Access:
    """Admits only whoever has the printed token, since every user of the machine can reach the port."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        # Not the token: a browser sends the cookie to every port of this host, where it may be logged.
        self._cookie = secrets.token_urlsafe(32)

    def check(self) -> Response | None:
        """Return a refusal or a redirect, or None to let the request through. No refusal names the repository."""
        # A site can point its own name at 127.0.0.1, and its scripts could then read every page.
        if not _LOOPBACK_HOST.fullmatch(request.headers.get("Host", "")):
            return Response(
                "The viewer answers only at 127.0.0.1 or localhost.\n", 403, mimetype="text/plain"
            )
        # Another site cannot read a reply, but it could time a search.
        is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if is_foreign and request.headers.get("Sec-Fetch-Dest") != "document":
            return Response("The viewer does not answer other sites' pages.\n", 403, mimetype="text/plain")
        if (answer := self._check_token()) is not None:
            return answer
        if request.method not in _READ_METHODS:
            return Response(
                "The viewer is read-only.\n", 405, {"Allow": ", ".join(_READ_METHODS)}, "text/plain"
            )
        return None

    def _check_token(self) -> Response | None:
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


def add_security_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _cookie_name() -> str:
    # Named for the port that the browser sees, which `ssh -L` can change.
    port = request.host.rpartition(":")[2]
    return f"memorybot-{port if port.isdecimal() else 80}"


def _is_among(secret: str, offered: list[str]) -> bool:
    # As bytes, since compare_digest raises for text that is not ASCII.
    return any(secrets.compare_digest(text.encode(errors="replace"), secret.encode()) for text in offered)


def _refusal() -> Response:
    # The page brings its own style, as the stylesheet is refused too.
    nonce = secrets.token_urlsafe()
    policy = f"default-src 'none'; style-src 'nonce-{nonce}'; frame-ancestors 'none'"
    page = render_template("no_token.html", nonce=nonce)
    return Response(page, 403, {"Content-Security-Policy": policy}, "text/html")
