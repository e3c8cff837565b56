"""The model client on a real store, with a question of its own."""

from contextlib import contextmanager

import pytest
from pydantic import BaseModel

from memorybot.config import Settings, load_models
from memorybot.errors import MemorybotError
from memorybot.llm.client import Client, ModelStep
from memorybot.progress import silently
from memorybot.store import open_store

STEP = ModelStep("survey")


class Tree(BaseModel):
    kind: str
    age: int | None = None


class Survey(BaseModel):
    trees: list[Tree]


@contextmanager
def client_for(project, progress=silently, **settings):
    with open_store(project.root / ".git") as store:
        yield Client(
            load_models(),
            Settings(**settings),
            store.calls,
            lambda text: text.replace("swordfish", "[redacted]"),
            progress,
        )


def ask(project, *prompts, **settings):
    with client_for(project, **settings) as client:
        return client.ask(STEP, prompts or ["Which trees grow here?"], Survey)


def refusal(project, *prompts, **settings):
    with pytest.raises(MemorybotError) as raised:
        ask(project, *prompts, **settings)
    return str(raised.value)
