import gc

import pytest
from fake import Fake


@pytest.fixture
def driver():
    """The fake driver in its first state. The test must give back all that it takes."""
    gc.collect()
    fake = Fake()
    yield fake
    gc.collect()
    assert fake.leaks() == (0, 0)
