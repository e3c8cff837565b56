"""Takes sessions' words out of a run's funnel."""

from collections.abc import Callable, Collection

from memorybot.records import Dropped, Funnel, Lesson, Origin
from memorybot.store.erasure import session_name

# Their detail may repeat another lesson, and does not say where that came from.
_BORROWING = ("declined", "disputed", "superseded")


def without_sessions(funnel: Funnel, names: Collection[str], proposed: Collection[str] = ()) -> Funnel:
    """A lesson may be in such a session's words, so it goes whole, unless its id was `proposed`."""
    rest = _sifted(
        without_unverified(funnel),
        lambda origin: session_name(origin.sighting) not in names,
        lambda whole, rest: whole.id in proposed or (rest == whole and _has_grounds(whole)),
    )
    return rest.but(
        proposals=tuple(
            each
            for each in rest.proposals
            if each.id in proposed or set(names).isdisjoint(each.sessions or ())
        ),
        dropped=tuple(
            each.but(detail="") if each.why in _BORROWING and not each.passage else each
            for each in rest.dropped
        ),
    )


def without_messages(funnel: Funnel) -> Funnel:
    """A warning can name a session, and a model's error can repeat its prompt."""
    return funnel.but(warnings=(), error="")


def without_unverified(funnel: Funnel) -> Funnel:
    """Their quotes are not from the sources that they name, so they may be from any."""
    return funnel.but(dropped=tuple(each for each in funnel.dropped if each.why != "unverified"))


def retained(funnel: Funnel, stays: Callable[[Origin], bool], proposed: Collection[str]) -> Funnel:
    """A lesson goes with its last quote, unless its id was `proposed`."""
    return _sifted(
        funnel, stays, lambda whole, rest: bool(rest.quotes) or not whole.quotes or whole.id in proposed
    )


def _has_grounds(lesson: Lesson) -> bool:
    """Not so if an earlier erasure took its last quote."""
    return bool(lesson.quotes or lesson.facts or lesson.recalled)


def _sifted(
    funnel: Funnel, stays: Callable[[Origin], bool], survives: Callable[[Lesson, Lesson], bool]
) -> Funnel:
    def left_of(lesson: Lesson) -> Lesson | None:
        rest = lesson.quoting(stays)
        return rest if survives(lesson, rest) else None

    passed = tuple(each for each in funnel.passed if stays(each.origin))
    ids = {each.origin.id for each in passed}
    return funnel.but(
        passed=passed,
        barren=tuple(each for each in funnel.barren if each in ids),
        lessons=tuple(filter(None, map(left_of, funnel.lessons))),
        proposals=tuple(each.but(lesson=rest) for each in funnel.proposals if (rest := left_of(each.lesson))),
        dropped=tuple(_about(each, rest) for each in funnel.dropped if (rest := left_of(each.lesson))),
    )


def _about(drop: Dropped, rest: Lesson) -> Dropped:
    """Return the drop with what is left of its lesson. A model's reason for declining may repeat a lost quote."""
    is_outdated = drop.why == "declined" and rest != drop.lesson
    return drop.but(lesson=rest, detail="" if is_outdated else drop.detail)
