import os

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from tests.support import diaries, nursery, servers  # noqa: E402
from tests.support.owner import Owner  # noqa: E402
from tests.support.scripted import Scripted  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A long module must not come last, when the other workers have nothing left."""
    items.sort(key=lambda item: not item.get_closest_marker("spawned"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that a test may need, so there a skip hides a fault."""
    report = yield
    if report.skipped and os.environ.get("EQUERRY_TESTS_MUST_RUN"):
        report.outcome = "failed"
        report.longrepr = f"This test may not be skipped here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def forking():
    with nursery.running(traps=False) as folder:
        yield folder


@pytest.fixture(scope="module", autouse=True)
def _starting(request):
    """Imports are most of a start, so only what is marked `spawned` pays for them."""
    spawned = request.node.get_closest_marker("spawned")
    Owner.nursery = None if spawned else request.getfixturevalue("forking")


@pytest.fixture(autouse=True)
def _starting_alone(request, monkeypatch):
    """A single test may be marked too. That holds for the owners that it makes itself."""
    if request.node.get_closest_marker("spawned"):
        monkeypatch.setattr(Owner, "nursery", None)


@pytest.fixture
def owner(tmp_path):
    with Owner(tmp_path) as owner:
        yield owner


@pytest.fixture(scope="module")
def resident(tmp_path_factory):
    """An owner whose daemon serves a whole module."""
    with Owner(tmp_path_factory.mktemp("resident")) as owner:
        yield owner


@pytest.fixture
def model():
    with Scripted() as model:
        yield model


@pytest.fixture
def post():
    with servers.pymap() as post:
        yield post


@pytest.fixture
def diary(tmp_path):
    with diaries.radicale(tmp_path / "radicale") as diary:
        yield diary
