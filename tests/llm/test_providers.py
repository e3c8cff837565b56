"""What each provider is sent, and what a user is told when one turns a request down."""

import json

import pytest

from memorybot.llm.failure import ModelError
from tests.support.asking import STEP, Survey, ask, client_for, refusal
from tests.support.server import JsonServer

KEY = "made-up-key"
TREES = '{"trees": []}'
MESSAGE = {"role": "assistant", "content": TREES}
CHAT = {"id": "reply", "choices": [{"index": 0, "finish_reason": "stop", "message": MESSAGE}]}
OLLAMA = {"response": TREES, "message": MESSAGE, "done": True, "prompt_eval_count": 9, "eval_count": 9}


class AnyProvider(JsonServer):
    def __init__(self):
        self.requests = []
        self.response = 200, CHAT

    def handle(self, method, path, headers, body):
        if path == "/api/show":
            return 200, {}
        self.requests.append(body)
        return self.response


@pytest.fixture
def server(name, monkeypatch):
    with AnyProvider() as provider:
        monkeypatch.setenv("MEMORYBOT_MODEL", name)
        monkeypatch.setenv("MEMORYBOT_API_BASE", provider.url)
        monkeypatch.setenv("OLLAMA_API_BASE", provider.url)
        monkeypatch.setenv(f"{name.partition('/')[0].upper()}_API_KEY", KEY)
        yield provider


@pytest.mark.parametrize(
    ("name", "status", "error", "told"),
    [
        ("openrouter/a/b", 402, {"code": 402, "message": "Pay up."}, "Add credit"),
        ("openrouter/a/b", 403, {"code": 403, "message": "Key limit exceeded"}, "Add credit"),
        ("openai/a", 429, {"code": "insufficient_quota", "message": "Pay up."}, "Add credit"),
        ("anthropic/a", 400, {"message": "Your credit balance is too low."}, "Add credit"),
        ("openai/a", 403, {"message": f"No access for {KEY}"}, "may use this model"),
    ],
)
def test_a_refusal_has_its_own_remedy_and_is_not_tried_again(project, server, status, error, told):
    server.response = status, {"error": error}
    message = refusal(project)
    assert told in message and KEY not in message and len(server.requests) == 1


@pytest.mark.parametrize("name", ["openai/a", "anthropic/a", "gemini/a", "openrouter/a/b", "azure/a"])
@pytest.mark.parametrize("value", ["", " "])
def test_an_empty_key_is_named(project, server, name, value, monkeypatch):
    variable = f"{name.partition('/')[0].upper()}_API_KEY"
    monkeypatch.setenv(variable, value)
    message = refusal(project)
    assert variable in message and "is empty" in message and server.requests == []


@pytest.mark.parametrize("name", ["gemini/gemini-2.5-flash"])
def test_geminis_delay_is_read_from_the_body(project, server):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.5s"}]
    server.response = 429, {"error": {"code": 429, "message": "Slow down.", "details": details}}
    with pytest.raises(ModelError) as raised:
        ask(project)
    assert raised.value.retry_after == 0.5


@pytest.mark.parametrize("name", ["azure/our-deployment"])
def test_azure_gets_the_limit_under_the_name_that_its_version_takes(project, server, monkeypatch):
    ask(project, "One")
    monkeypatch.setenv("AZURE_API_VERSION", "2024-08-01-preview")
    ask(project, "Two")
    limits = [[key for key in request if key.startswith("max_")] for request in server.requests]
    assert limits == [["max_completion_tokens"], ["max_tokens"]]


@pytest.mark.parametrize("name", ["deepseek/deepseek-chat"])
def test_deepseek_gets_the_schema_in_the_prompt(project, server):
    ask(project)
    (request,) = server.requests
    assert request["response_format"] == {"type": "json_object"}
    assert json.dumps(Survey.model_json_schema()) in request["messages"][0]["content"]


@pytest.mark.parametrize("name", ["ollama/small", "ollama_chat/small"])
def test_ollama_gets_room_for_the_prompt_and_is_free_on_this_machine(project, server):
    server.response = 200, OLLAMA
    with client_for(project, max_cost=0.01, concurrency=1) as client:
        client.ask(STEP, ["Short", "word " * 9000], Survey)
    assert [request["options"]["num_ctx"] for request in server.requests] == [16_384, 32_768]
    assert (client.usage.cost, client.usage.assumed_cost) == (0, 0)


@pytest.mark.parametrize("name", ["ollama_chat/large:cloud"])
def test_ollamas_hosted_models_are_not_free(project, server):
    with client_for(project, max_cost=0.01) as client:
        assert client.ask(STEP, ["Which trees grow here?"], Survey) == [None]
    assert "MEMORYBOT_PRICE" in str(client.cap) and server.requests == []
