import pytest

from tests.support import servers
from tests.support.github import GitHub


@pytest.fixture
def github(resident, tmp_path):
    """A repo with a failing test, added to the module's owner."""
    servers.program("bwrap")
    with GitHub(tmp_path.resolve()) as github:
        github.add_to(resident)
        yield github
        resident.api.post("remove", names=["shop"])
