"""The git tools, and what they share."""

from typing import Annotated, Any

from mcp_servers.kit.tools import about, cues

Name = Annotated[str | None, about("Its name, if there are several")]
Number = Annotated[int, about("Of an issue or a pull request", ge=1, lt=10**9)]

# A first call may have to clone.
_SECONDS = 900


def traits(words: str, *untrusted: str, **more: Any) -> dict[str, Any]:
    said = cues(f"git , github, repo , repos, {words}")
    return {"situated": True, "seconds": _SECONDS, "cues": said, "untrusted": untrusted, **more}
