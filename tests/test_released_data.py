import json
import shutil
import tarfile

import pytest

from tests.fixtures import FOLDER, PLACE
from tests.support.owner import Owner


@pytest.fixture(params=sorted(FOLDER.glob("*.tar.xz")), ids=lambda file: file.name)
def upgraded(request):
    shutil.rmtree(PLACE, ignore_errors=True)
    PLACE.mkdir()
    with Owner(PLACE) as owner, tarfile.open(request.param) as archive:
        archive.extractall(PLACE, filter="data")
        yield owner
    shutil.rmtree(PLACE)


def kept(old, new):
    """Whether all that was said then is said now. A later version may say more."""
    if isinstance(old, dict):
        return all(name in new and kept(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return all(any(kept(each, other) for other in new) for each in old)
    return old == new


def test_what_a_released_version_stored_opens_whole(upgraded):
    owner, lists = upgraded, json.loads((PLACE / "lists.json").read_text())
    waiting, forgotten, edited = lists["jobs"]
    # Its change expires a year after the folder was made, and the job then goes on.
    lists["jobs"] = [{"goal": waiting["goal"]}, forgotten, edited]
    for route, old in lists.items():
        assert old, route
        assert kept(old, owner.api.get(route)), route
    assert owner.api.get("audit")["ok"]
    (change,) = owner.api.get("jobs", waiting["job"])["changes"]
    assert (change["tool"], change["status"] in ("proposed", "expired")) == ("files_write", True)

    assert owner.read("files_search", query="rent")["hits"][0]["path"].endswith("rent.md")
    assert owner.read("mail_search", query="boiler")["total"] == 1
    assert owner.read("calendar_list", start="2027-03-01")["events"][0]["title"] == "Pottery"
    assert owner.api.get("routines", "status")["description"] == "Status"

    (change,) = owner.api.get("jobs", edited["job"])["changes"]
    assert owner.undo(change["change"])["status"] == "undone"
    assert (PLACE / "notes/rent.md").read_text() == "The rent is 1,150 euros.\n"
