"""`max_cost` holds for every call that may be paid for."""

import json

import pytest

from memorybot.errors import MemorybotError
from tests.support.asking import STEP, Survey, client_for

ROWS = [f"Row {number}" for number in range(20)]


@pytest.fixture
def server(model):
    model.replies["Survey"] = lambda _: {"trees": []}
    return model


def spend(project, **settings):
    with client_for(project, **settings) as client:
        assert None in client.ask(STEP, ROWS, Survey)
    assert client.cap
    return client.usage, str(client.cap)


def one_call(project):
    with client_for(project) as client:
        client.ask(STEP, ROWS[:1], Survey)
    return client.usage


@pytest.mark.parametrize("name", ["openai/unlisted", "openai/gpt-4o-mini", "openrouter/maker/unlisted"])
@pytest.mark.parametrize(
    "usage",
    [{"cost": 0.5}, {"cost": 0.125, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.375}}],
)
def test_the_reported_cost_counts_even_with_many_calls_at_once(project, server, monkeypatch, name, usage):
    monkeypatch.setenv("MEMORYBOT_MODEL", name)
    monkeypatch.setenv("OPENROUTER_API_KEY", server.key)
    server.usage |= usage
    used, _ = spend(project, concurrency=32)
    assert (len(server.requests), used.cost, used.assumed_cost) == (4, 2.0, 0)


def test_a_proxys_cost_header_counts_but_its_zero_is_no_price(project, server):
    server.headers = {"x-litellm-response-cost": "0.5"}
    assert spend(project)[0].cost == 2.0
    server.headers = {"x-litellm-response-cost": "0.0"}
    used, _ = spend(project, max_cost=0.5)
    assert used.cost is None and used.assumed_cost > 0


@pytest.mark.parametrize(
    ("reply", "reason"), [("No JSON here.", "stop"), (None, "content_filter"), ('{"trees": [', "length")]
)
def test_a_reply_that_is_of_no_use_counts_too(project, server, reply, reason):
    server.usage |= {"cost": 0.9}
    server.override = lambda *_: server.completion(reply, reason)
    assert (spend(project)[0].cost, len(server.requests)) == (1.8, 2)


@pytest.mark.parametrize("response", [(504, {"error": {"message": "Gave up."}}), (200, b"<html>")])
def test_a_call_that_may_have_been_billed_counts_in_full_and_is_named(project, server, response):
    server.override = lambda *_: response
    used, message = spend(project, max_cost=0.5, concurrency=1)
    assert (len(server.requests), used.cost) == (1, 0) and 0.3 < used.assumed_cost <= 0.5
    assert "A call with no answer counts in full: openai/main" in message


def test_a_timeout_counts_in_full_with_no_price_too(project, server):
    server.delay = 1
    used, message = spend(project, max_cost=0.5, timeout=0.2)
    assert used.calls == 1 and "raise `timeout`" in message


@pytest.mark.parametrize("is_down", [False, True])
def test_a_call_that_was_turned_down_or_never_arrived_counts_for_nothing(project, server, is_down):
    server.failures = [503] * 99
    if is_down:
        server.stop()
    with client_for(project, max_cost=0.5) as client, pytest.raises(MemorybotError):
        client.ask(STEP, ROWS, Survey)
    assert (client.usage.assumed_cost, client.cap) == (0, None)


@pytest.mark.parametrize("name", ["openai/unlisted", "openai/gpt-4o"])
def test_a_reply_without_usage_counts_at_its_worst(project, server, monkeypatch, name):
    monkeypatch.setenv("MEMORYBOT_MODEL", name)
    server.usage = None
    used, _ = spend(project, max_cost=1.0)
    assert used.cost is None and 0.6 < used.assumed_cost <= 1


def test_an_assumed_price_is_called_so_and_each_run_gets_further(project, model):
    project.say(
        *(f"task {number} " + "word " * 130 for number in range(70)), "huh, tests want tox around here"
    )
    model.teach("tests want tox", "Run tests through `tox`.")
    model.usage = {"prompt_tokens": 40_000, "completion_tokens": 100}
    first = project.cli("run")
    assert "Set MEMORYBOT_PRICE" in first.stderr and "or to 0 if it is free" in " ".join(first.stderr.split())
    assert "price unknown; $1.8225 assumed" in " ".join(first.stdout.split())
    assert project.sql("SELECT count(cost) FROM model_calls") == [(0,)]
    assert any(project.run()["proposals"] for _ in range(3))


@pytest.mark.parametrize(("price", "cost"), [("0", 0), ("3,15", 0.0045)])
def test_a_given_price_replaces_the_assumed_one(project, server, monkeypatch, price, cost):
    monkeypatch.setenv("MEMORYBOT_PRICE", price)
    used = one_call(project)
    assert (used.cost, used.assumed_cost) == (cost, 0)


def test_a_given_price_makes_no_paid_model_free(project, server, monkeypatch):
    monkeypatch.setenv("MEMORYBOT_PRICE", "0")
    server.usage |= {"cost": 0.5}
    assert spend(project)[0].cost == 2.0
    del server.usage["cost"]
    monkeypatch.setenv("MEMORYBOT_MODEL", "openai/gpt-4o")
    assert one_call(project).cost > 0


def test_a_price_must_be_two_numbers(project, server, monkeypatch):
    monkeypatch.setenv("MEMORYBOT_PRICE", "-1,free")
    assert "such as 3,15" in project.cli("run", code=1).stderr


def test_doctor_keeps_to_the_cap_and_says_that_a_price_is_assumed(project, model):
    def check():
        checks = json.loads(project.cli("doctor", "--json", code=1).stdout)["checks"]
        return next(check for check in checks if check["name"] == "model")

    model.replies["Readiness"] = lambda _: {"ready": True}
    project.write({".memorybot.toml": "max_cost = 0.01"})
    assert "MEMORYBOT_PRICE" in check()["remedy"] and model.requests == []
    project.write({".memorybot.toml": ""})
    assert "are assumed" in check()["detail"]
