"""These functions are in `erasure`."""

from memorybot.store.erasure import erase_lessons as erase_lessons
from memorybot.store.erasure import quotes_any as quotes_any
from memorybot.store.erasure import unquoted as unquoted
from memorybot.store.erasure import without_forgotten as without_forgotten
from memorybot.store.erasure import without_quotes as without_quotes
