import pytest

from tests.support.sites import Site


@pytest.fixture(scope="module")
def _site():
    with Site() as site:
        yield site


@pytest.fixture
def site(_site):
    _site.pages.clear()
    _site.requests.clear()
    return _site


@pytest.fixture(scope="module")
def surfer(resident, _site):
    """An owner who has granted the site, and has every service there."""
    services = [f"--{name}-url={_site.url}" for name in ("weather", "places")]
    services += [f"--search-url={_site.url}/html/", f"--wikipedia-url={_site.url}/{{language}}"]
    resident.json("add", "web", "--host", _site.host, *services)
    return resident
