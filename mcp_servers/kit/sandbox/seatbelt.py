"""The sandbox on macOS. Paths go in as parameters, so that none is ever read as profile text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcp_servers.kit.sandbox.view import View

PROGRAM = "/usr/bin/sandbox-exec"
HOW_TO_GET = "It needs /usr/bin/sandbox-exec, which comes with macOS."

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/System/Library", "/System/Cryptexes", "/Library/Developer"),
    *("/System/Volumes/Preboot/Cryptexes", "/Library/Apple", "/opt/homebrew", "/private/etc"),
    *("/private/var/db/timezone", "/private/var/db/dyld", "/private/var/select"),
)
_BASE = """(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata)
(allow signal (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero"))
(allow file-read* file-write-data (subpath "/dev/fd"))"""
# Internet addresses and name look-ups, but no other Unix socket: the daemon's is one.
_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent"))"""


@contextmanager
def confined(view: View) -> Iterator[tuple[list[str], list[int]]]:
    yield arguments(view), []


def arguments(view: View) -> list[str]:
    anchors = sorted({str(parent) for path in view.hidden for parent in Path(path).parents})
    # The last rule that matches wins, so the denials come last.
    rules = [
        *(("allow file-read*", "subpath", path) for path in _SYSTEM + view.readable),
        *(("allow file-read* file-write*", "subpath", p) for p in (view.scratch, *view.writable)),
        *(("deny file-read* file-write*", "subpath", path) for path in view.hidden),
        *(("deny file-write-unlink", "literal", path) for path in anchors),
    ]
    profile = [_BASE, *[_NETWORK] * view.network]
    line = [PROGRAM]
    for number, (rule, match, path) in enumerate(rules):
        profile.append(f'({rule} ({match} (param "P{number}")))')
        line += ["-D", f"P{number}={path}"]
    return [*line, "-p", "\n".join(profile)]
