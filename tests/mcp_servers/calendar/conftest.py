import pytest

from tests.support import diaries
from tests.support.owner import Owner


@pytest.fixture(scope="module", params=diaries.SERVERS)
def added(request, tmp_path_factory):
    """An owner with one account, on each server in turn."""
    root = tmp_path_factory.mktemp("calendar")
    with diaries.SERVERS[request.param](root / "dav") as diary, Owner(root) as owner:
        diary.work = diary.principal.make_calendar(name="Work")
        diary.add_to(owner, "diary", "--address", diaries.ADDRESS)
        yield owner, diary


@pytest.fixture
def scene(added):
    yield added
    added[1].clear()
