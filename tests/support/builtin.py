"""A view of what the builtin engine leaves for a person to word."""


def candidates(result):
    return sorted(candidate["text"] for candidate in result["candidates"])
