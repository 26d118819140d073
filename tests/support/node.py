"""The MCP project's own programs, which run on Node.js."""

import os
import shutil

import pytest


def program(name):
    """Its command line. The `node` beside it is the one that it was installed for."""
    if not (found := shutil.which(name)):
        pytest.skip(f"{name} is not installed; see docs/testing.md")
    return [shutil.which("node", path=os.path.dirname(found)) or "node", found]
