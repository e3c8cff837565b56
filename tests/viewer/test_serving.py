"""Who is answered, and what is said when something is wrong."""

import os
import re
import socket
import time
from urllib.parse import urlsplit
from urllib.request import urlopen

import filelock
import requests

from memorybot.store import open_store
from tests.support.viewing import Viewer, running

SECTIONS = ("/", "/proposals", "/runs", "/sessions", "/search", "/search?q=pears")
BROWSER = {"Accept": "text/html,*/*;q=0.8"}


def test_the_command_serves_loopback_and_logs_nothing(project):
    with running(project) as address:
        port = urlsplit(address).port
        assert re.fullmatch(rf"http://127\.0\.0\.1:{port}/\?token=[\w-]{{43}}", address)
        search = address.replace("?", "search?q=private+words&")
        assert requests.get(search, timeout=60).status_code == 200
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(b"GET /search?q=private words HTTP/1.1\r\n\r\n")
            assert b" 400 " in connection.recv(100)
        refused = project.cli("ui", "--port", port, code=1)
    assert f"port {port}: another program is using it" in refused.stderr and "--port 0" in refused.stderr
    assert refused.stdout == "" and not project.state.exists()


def raw_reply(address, target, cookie):
    """For bytes that a client library would escape."""
    place = urlsplit(address)
    with socket.create_connection((place.hostname, place.port)) as connection:
        headers = f"Host: {place.netloc}\r\nCookie: memorybot-{place.port}=".encode() + cookie
        connection.sendall(b"GET %b HTTP/1.0\r\n%b\r\n\r\n" % (target, headers))
        with connection.makefile("rb") as reply:
            return reply.read()


def test_without_the_token_nothing_is_shown(project):
    project.say("never prune in frost")
    project.cli("collect")
    with running(project) as address:
        base, _, token = address.partition("/?token=")
        for path in (*SECTIONS, "/sessions/x", "/viewer.css", "/nowhere", "//runs"):
            for method in ("GET", "POST"):
                response = requests.request(method, base.rstrip("/") + path, timeout=60)
                assert (response.status_code, list(response.cookies)) == (403, [])
                assert "memorybot ui" in response.text and "orchard" not in response.text
        wrong = (b"", b"%C3%A9", b"%FF%00", b"\xff\xfe", "é".encode(), b'"', token[:-1].encode())
        attempts = [(b"/?token=" + guess, b"") for guess in wrong] + [(b"/\xff", guess) for guess in wrong]
        for target, cookie in (*attempts, (b"/", token.encode())):
            reply = raw_reply(address, target, cookie)
            assert reply.split()[1] == b"403" and b"orchard" not in reply


def test_a_browser_trades_the_token_for_a_cookie_and_a_script_needs_none(project):
    with running(project) as first, running(project) as second, requests.Session() as browser:
        bases, tokens = zip(*(address.split("?token=") for address in (first, second)), strict=True)
        for base, token in zip(bases, tokens, strict=True):
            page = browser.get(f"{base}search?q=a+b&token={token}", headers=BROWSER)
            assert (page.status_code, page.url) == (200, f"{base}search?q=a+b")
            cookie = page.history[0].headers["Set-Cookie"]
            assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and token not in cookie
            with urlopen(f"{base}runs?token={token}") as reply:
                assert "orchard" in reply.read().decode()
        assert [browser.get(f"{base}runs").status_code for base in bases] == [200, 200]
        assert browser.get(f"{bases[0]}?token={tokens[1]}").status_code == 403


def test_a_page_for_a_script_does_not_repeat_the_token(project):
    session = project.say("never prune in frost")
    project.cli("collect")
    viewer = Viewer(project)
    for path in ("/sessions", f"/sessions/{session.id}"):
        assert viewer.access.token not in viewer.get(f"{path}?token={viewer.access.token}").html


def test_only_reading_from_this_machine_is_answered(project):
    viewer = Viewer(project)
    client, token = viewer.client, {"token": viewer.access.token}
    for host in ("localhost", "LOCALHOST:9", "127.0.0.1:8000", "[::1]:80"):
        assert client.get("/runs", query_string=token, headers={"Host": host}).status_code == 200
    for host in ("example.com", "localhost.example.com", "127.0.0.1.example.com:80", "x@localhost", ""):
        for path in ("/", "/viewer.css", "/nowhere"):
            response = client.get(path, query_string=token, headers={"Host": host})
            assert response.status_code == 403 and "orchard" not in response.text
    for method in ("POST", "PUT", "DELETE", "PATCH", "OPTIONS"):
        assert client.open("/sessions", method=method).status_code == 405
    for destination, status in (("image", 403), ("empty", 403), ("iframe", 403), ("document", 200)):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        assert client.get("/runs", headers=headers).status_code == status
    for path in ("/runs", "/nowhere"):
        headers = client.get(path).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none';")
        assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "no-referrer")
    assert client.get("/base.html").status_code == 404


def test_empty_pages_say_what_to_do_and_unknown_ids_are_named(project):
    viewer = Viewer(project)
    advice = ("run", "run", "run", "collect", "collect", "collect")
    for url, command in zip(SECTIONS, advice, strict=True):
        assert f"memorybot {command}" in viewer.get(url).text
    for noun in ("proposal", "run", "session"):
        assert f"No {noun} has the id a/b." in viewer.get(f"/{noun}s/a~2Fb", 404).text
    assert "has no page at /nowhere" in viewer.get("/nowhere", 404).text
    assert "Give each date as YYYY-MM-DD." in viewer.get("/search?since=yesterday", 400).text
    assert not project.state.exists()


def test_it_waits_for_no_writer_changes_nothing_and_explains_a_damaged_store(project):
    project.say("never prune in frost")
    project.run()
    viewer = Viewer(project)
    before = project.sql("SELECT batch FROM batches"), project.git("for-each-ref")
    project.git("update-ref", "HEAD", project.branches()[0])
    with open_store(project.root / ".git") as store, store.connection:
        store.connection.execute("UPDATE sessions SET branch = 'held'")
        assert "1 of 1 decided" in "".join(viewer.get(url).text for url in SECTIONS)
    project.git("update-ref", "HEAD", "HEAD^")
    assert (project.sql("SELECT batch FROM batches"), project.git("for-each-ref")) == before

    for log in project.state.glob("store.db-*"):
        log.unlink()
    for url in SECTIONS:
        (project.state / "store.db").write_bytes(b"not a database" * 100)
        assert "store.db was damaged" in viewer.get(url, 500).text
        viewer.get(url)
    (project.state / "store.db").write_bytes(b"")
    assert "was set aside" in project.cli("ui", "--port", "0", code=1).stderr


def test_a_remote_that_does_not_answer_holds_no_page(project, origin, tmp_path):
    project.write({".memorybot.toml": ""})
    gate = tmp_path / "gate"
    project.git("config", "remote.origin.uploadpack", f"until [ -e '{gate}' ]; do sleep 0.05; done; false")
    try:
        viewer = Viewer(project, patience=0)
        assert "still being fetched" in viewer.get("/sessions").text
    finally:
        gate.touch()
    viewer.site.fetching.run(None)
    text = viewer.get("/sessions").text
    assert "decisions were not fetched" in text and "still being fetched" not in text


def test_a_first_search_does_not_wait_for_its_index(project):
    project.say("never prune in frost")
    project.cli("collect")
    viewer = Viewer(project, patience=0)
    with filelock.FileLock(project.state / "search.lock"):  # As while `memorybot search` indexes.
        assert "still being built" in viewer.get("/search?q=frost").text
    viewer.site.indexing.run(None)
    assert viewer.get("/search?q=frost").marks == ["frost"]


def test_a_slow_count_holds_no_page_and_its_failure_is_not_lost(project):
    viewer = Viewer(project, patience=0)
    viewer.site.fetching.run(None)
    settings = project.root / ".memorybot.toml"
    os.mkfifo(settings)  # Counting reads it, and so waits for the test.
    assert "reloads itself" in viewer.get("/").text
    settings.write_text("not TOML")
    while viewer.site.counting.is_running:
        time.sleep(0.01)
    settings.unlink()
    assert ".memorybot.toml" in viewer.get("/", 500).text
    viewer.site.counting.run(None)

    project.commit({})
    os.mkfifo(settings)
    assert "from the last count" in (text := viewer.get("/").text) and "Nothing to count yet" in text
    settings.write_text("not TOML")
