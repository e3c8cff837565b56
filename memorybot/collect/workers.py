"""Runs a function on transcript files in two processes, ahead of the caller's need."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import TypeVar

from memorybot.agents.source import MB

Result = TypeVar("Result")

# More would take more memory, and a sweep often runs beside a person's own work.
_WORKERS = 2
_FILES_AHEAD = 12
_LEAST_TOTAL = 10 * MB
_LARGEST_FILE = 20 * MB
_USUAL_COMPRESSION = 10


def map_in_workers(work: Callable[[Path], Result], paths: Sequence[Path]) -> Iterator[Result | None]:
    """Yield each file's result in order. It is None if the work failed, or is better left to the caller."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    sizes = {path: _size(path) for path in paths}
    # A large file is left to the caller, which reads it while no other process holds memory.
    for is_small, group in groupby(paths, lambda path: sizes[path] <= _LARGEST_FILE):
        files = list(group)
        if is_small and cores > 1 and len(files) > 1 and sum(sizes[path] for path in files) >= _LEAST_TOTAL:
            yield from _map_in_pool(work, files)
        else:
            yield from [None] * len(files)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size * (_USUAL_COMPRESSION if path.suffix == ".zst" else 1)
    except OSError:
        return 0


def _map_in_pool(work: Callable[[Path], Result], paths: Sequence[Path]) -> Iterator[Result | None]:
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    done = 0
    # A fork shares what is already loaded, but is safe only on Linux.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with suppress(BrokenExecutor, NotImplementedError, OSError):
        pool = ProcessPoolExecutor(_WORKERS, context, _start_worker)
        try:
            futures = (pool.submit(work, path) for path in paths)
            running = deque(islice(futures, _FILES_AHEAD))
            while running:
                future = running.popleft()
                yield None if future.exception() else future.result()
                done += 1
                running.extend(islice(futures, 1))
        finally:
            pool.shutdown(cancel_futures=True)
    yield from [None] * (len(paths) - done)


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and exit when the parent does."""
    from multiprocessing import parent_process

    def exit_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
