import pytest

from tests.support.evidence import CORRECTION_RULE, with_writers


@pytest.fixture
def github(github):
    return with_writers(github)


@pytest.fixture
def inferring(model):
    """Only a model draws a rule from a correction, and such a rule needs two sightings."""
    model.teach("the logger instead of print", CORRECTION_RULE, explicit=False)
    return model
