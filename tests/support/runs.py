"""A clone's runs, as the viewer reads them."""

from contextlib import contextmanager

from memorybot.config import load_settings
from memorybot.git import Repository
from memorybot.report.runs import KnownRuns, fetch_job_runs
from memorybot.store import read_store


@contextmanager
def reading(project, fetch=False):
    repository = Repository(project.root)
    if fetch:
        assert fetch_job_runs(repository) == []
    with read_store(repository.common_dir) as store:
        yield KnownRuns(repository, store, load_settings(project.root))


def whole_runs(project, fetch=False):
    """Return the runs, newest first, each with its calls."""
    with reading(project, fetch) as runs:
        return [(runs.get(run.id), runs.calls(run.id)) for run in runs.newest()]


def shown(project, fetch=False):
    """Return every word that can be read of the runs."""
    return repr(whole_runs(project, fetch))
