import pytest

from support.taxonomies import Taxonomy


@pytest.fixture
def taxonomy(estate):
    return Taxonomy(estate)
