import os

import pytest

from tests.support.folders import empty


@pytest.fixture(scope="module")
def granted(resident):
    return resident.folder("docs", "--write")


@pytest.fixture
def docs(granted):
    yield granted
    empty(granted)


@pytest.fixture
def found(resident, docs):
    """The paths that a tool answers with, relative to `docs`."""

    def found(tool, **arguments):
        result = resident.read(tool, **arguments)
        return [
            os.path.relpath(one["path"], docs) for one in result.get("hits", result.get("entries"))
        ]

    return found
