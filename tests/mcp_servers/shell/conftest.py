import os

import pytest

from tests.support.folders import empty, start_as_a_user
from tests.support.servers import program


@pytest.fixture(scope="module")
def granted(resident):
    program("bwrap")
    resident.env["A_SECRET"] = "hunter2"
    return start_as_a_user(resident).folder("work", "--write", "--shell")


@pytest.fixture
def work(granted):
    yield granted
    empty(granted)


@pytest.fixture
def flat(owner):
    """An owner whose bubblewrap is too old for overlays."""
    script = owner.root / "bin/bwrap"
    script.parent.mkdir()
    refusal = 'for a; do [ "$a" = --overlay-src ] && echo Unknown option >&2 && exit 1; done'
    script.write_text(f'#!/bin/sh\n{refusal}\nexec {program("bwrap")} "$@"\n')
    script.chmod(0o755)
    owner.env["PATH"] = f"{script.parent}:{os.environ['PATH']}"
    return owner
