import pytest

from tests.support.evidence import with_writers


@pytest.fixture
def github(github):
    return with_writers(github)
