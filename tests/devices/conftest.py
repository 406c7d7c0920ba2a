import pytest

from tests.devices.support import second_device


@pytest.fixture
def activity():
    """What the fake GPU does in this test, in which capnet takes it for a GPU."""
    with second_device() as activity:
        yield activity
