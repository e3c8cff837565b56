"""Cuts a conversation into exchanges: a prompt, and all that the agent did until the next."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from memorybot.records import Event, EventKind

PROMPTS: tuple[EventKind, ...] = ("human", "script")
CALLS: tuple[EventKind, ...] = ("command", "tool")


@dataclass(frozen=True)
class Exchange:
    events: Sequence[Event]
    before: str  # The agent's last message before it, to which the prompt may be no more than a yes.

    @property
    def first(self) -> Event:
        return self.events[0]

    @property
    def changed(self) -> list[str]:
        """The files that it changed, once for each edit."""
        return [file for event in self.events for file in event.files]

    def texts(self, *kinds: EventKind) -> list[str]:
        return [text_of(event) for event in self.events if event.kind in kinds]


def is_prompt(event: Event) -> bool:
    return event.kind in PROMPTS


def text_of(event: Event) -> str:
    """Return an event's text, its output and the messages of its commits."""
    commits = (commit.message for commit in event.commits if commit.message not in event.text)
    return "\n".join(filter(None, (event.text, event.output, *commits)))


def exchanges_of(events: Iterable[Event]) -> list[Exchange]:
    """Return the exchanges of one session."""
    exchanges, said = [], ""
    for _, own in split_timeline((event, "") for event in events):
        exchanges.append(Exchange(own, said))
        said = next((event.text for event in reversed(own) if event.kind == "agent"), said)
    return exchanges


def split_timeline(
    timeline: Iterable[tuple[Event, str]], opens: Callable[[Event], bool] = is_prompt
) -> list[tuple[str, list[Event]]]:
    """Group (event, session) pairs into (session, events) pairs, one for each exchange.

    Two forks can run side by side, so an event joins its own session's latest exchange. A session that has opened
    none, such as a subagent's, joins the latest of all.
    """
    exchanges: list[tuple[str, list[Event]]] = []
    latest: dict[str, list[Event]] = {}
    for event, session in timeline:
        if opens(event) or not exchanges:
            latest[session] = []
            exchanges.append((session, latest[session]))
        latest.get(session, exchanges[-1][1]).append(event)
    return exchanges
