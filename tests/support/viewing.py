"""The viewer's pages as a reader sees them, and the real `memorybot ui` process."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from html.parser import HTMLParser
from urllib.parse import urljoin

from memorybot.git import Repository
from memorybot.viewer.access import Access
from memorybot.viewer.app import create_app
from memorybot.viewer.site import Site

_INLINE = {"a", "b", "code", "mark", "span", "time"}
_VOID = {"img", "input", "link", "meta"}


class Page(HTMLParser):
    """A parsed page.

    `here` is the text of the highlighted element, `marks` what is marked, and `links` has (text, address).
    """

    def __init__(self, viewer, url, html):
        super().__init__()
        self.viewer, self.url, self.html = viewer, url, html
        self._open, self._elements = [], []
        self.feed(html)
        self.text = " ".join(self._texts(lambda _, attributes: attributes.get("id") == "content"))
        self.here = " ".join(self._texts(lambda _, attributes: attributes.get("id") == "here"))
        self.marks = self._texts(lambda tag, _: tag == "mark")
        self.rows = self._texts(lambda tag, _: tag == "tr")
        addresses = [attributes["href"] for tag, attributes, _ in self._elements if tag == "a"]
        self.links = list(zip(self._texts(lambda tag, _: tag == "a"), addresses, strict=True))

    def _texts(self, is_wanted):
        return [
            " ".join("".join(text).split()) for tag, named, text in self._elements if is_wanted(tag, named)
        ]

    def handle_starttag(self, tag, attributes):
        self.handle_data("" if tag in _INLINE else " ")
        if tag not in _VOID:
            self._open.append((tag, dict(attributes), []))
            self._elements.append(self._open[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag, f"{self.url} closes <{tag}> out of turn"

    def handle_data(self, data):
        for _, _, text in self._open:
            text.append(data)

    def follow(self, words, number=0):
        address = [address for text, address in self.links if words in text][number]
        return self.viewer.get(urljoin(self.url.partition("?")[0], address))


class Viewer:
    def __init__(self, project, patience=None):
        self.site = Site(Repository(project.root), patience)
        self.site.fetching.run(patience)
        self.access = Access()
        self.client = create_app(self.site, self.access).test_client()
        self.client.get(f"/icon.svg?token={self.access.token}").close()  # For the cookie.

    def get(self, url, status=200):
        response = self.client.get(url)
        assert response.status_code == status, response.text
        return Page(self, url, response.text)


@contextmanager
def running(project):
    """Start `memorybot ui`, and yield its address. It must stop cleanly on Ctrl-C, and log no request."""
    command = [sys.executable, "-m", "memorybot", "-C", project.root, "ui", "--port", "0"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A background job's children ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.send_signal(signal.SIGINT)
            try:
                output, log = process.communicate(timeout=60)
            finally:
                process.kill()
    assert (process.returncode, output) == (0, "")
    assert log == f"The viewer for {project.root.name} is at that address. Ctrl-C stops it.\n"
