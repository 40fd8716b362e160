import pytest

from support.analysts import Analysts


@pytest.fixture
def analysts(estate):
    return Analysts(estate)
