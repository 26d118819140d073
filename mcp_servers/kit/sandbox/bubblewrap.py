"""The sandbox on Linux."""

import os
import re
import select
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mcp_servers.kit import paths
from mcp_servers.kit.sandbox import seccomp
from mcp_servers.kit.sandbox.view import View

PROGRAM = "bwrap"
HOW_TO_GET = "Install bubblewrap, and allow it unprivileged user namespaces."

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_SETTINGS = ("alternatives", "ld.so.cache", "localtime", "passwd", "group", "nsswitch.conf")
_NETWORK_SETTINGS = ("resolv.conf", "hosts", "ssl/certs", "pki/tls/certs", "pki/ca-trust")
_EXIT_SECONDS = 60


@contextmanager
def confined(view: View) -> Iterator[tuple[list[str], list[int]]]:
    """If the command wrote to an overlay, all its processes have ended when this is left."""
    with ExitStack() as stack:

        def pipe() -> tuple[int, int]:
            ends = os.pipe()
            for end in ends:
                stack.callback(os.close, end)
            return ends

        info, told = pipe()
        options, inherited = ["--info-fd", str(told)], [told]
        # An overlay shows a socket but does not connect it. A bind does, and so does a shared
        # network for sockets that have no file.
        if view.network or (view.readable and not view.layers):
            rules, sending = os.pipe()
            stack.callback(os.close, rules)
            with open(sending, "wb") as file:
                file.write(seccomp.no_unix_sockets())
            options += ["--seccomp", str(rules)]
            inherited.append(rules)
        yield [shutil.which(PROGRAM) or PROGRAM, *options, *_arguments(view)], inherited
        if any(layer.upper and _has_entries(layer.upper) for layer in view.layers):
            _await_end(info)


def _has_entries(folder: Path) -> bool:
    try:
        return bool(os.listdir(folder))
    except PermissionError:
        return True


def _await_end(info: int) -> None:
    """The sandbox's first process is the last to go."""
    os.set_blocking(info, False)
    with suppress(OSError):
        if found := re.search(rb'"child-pid": (\d+)', os.read(info, 4096)):
            with open(os.pidfd_open(int(found[1])), "rb", buffering=0) as process:
                select.select([process], [], [], _EXIT_SECONDS)


def _arguments(view: View) -> list[str]:
    line = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    line += ["--share-net"] * view.network
    for folder in _SYSTEM:
        if os.path.islink(folder):
            line += ["--symlink", os.readlink(folder), folder]
        else:
            line += ["--ro-bind-try", folder, folder]
    for name in _SETTINGS + _NETWORK_SETTINGS * view.network:
        line += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    for name in ("gitconfig", *["hosts"] * (not view.network)) if view.settings else ():
        line += ["--ro-bind-try", f"{view.settings}/{name}", f"/etc/{name}"]
    line += ["--proc", "/proc", "--dev", "/dev"]
    for folder in (view.scratch, "/dev/shm"):
        line += ["--size", str(view.scratch_bytes), "--tmpfs", folder]
    line += ["--bind", view.stand_in, view.cwd] if view.stand_in else []
    line += _overlays(view) if view.layers else _binds(view)
    # Both are in memory, where they would have no limit.
    line += [] if "/" in view.readable else ["--remount-ro", "/dev", "--remount-ro", "/"]
    return [*line, "--chdir", view.cwd, "--"]


def _overlays(view: View) -> list[str]:
    line = []
    for layer in view.layers:
        line += ["--overlay-src", layer.root, "--overlay-src", str(layer.mask)]
        line += (
            ["--overlay", str(layer.upper), str(layer.work)] if layer.upper else ["--ro-overlay"]
        )
        line.append(layer.root)
    for file in filter(os.path.isfile, paths.outermost(view.readable)):
        line += ["--ro-bind", file, file]
    elsewhere = (
        p
        for p in view.hidden
        if paths.within_any(p, _SYSTEM) and not paths.within_any(p, view.folders)
    )
    return line + _covers([path for path in paths.outermost(elsewhere) if os.path.exists(path)])


def _binds(view: View) -> list[str]:
    hidden = paths.outermost(
        path for path in view.hidden if paths.within_any(path, view.readable + _SYSTEM)
    )
    # A mount point cannot be renamed. Without these, a command could move the parent of a hidden
    # or granted folder, and so expose it or put something of its own in its place.
    anchors = {str(p) for path in (*hidden, *view.readable) for p in Path(path).parents}
    bound = {
        *view.readable,
        *view.writable,
        *(p for p in anchors if paths.within_any(p, view.writable)),
    }
    line = []
    for path in sorted(bound):
        if not paths.within_any(path, hidden):
            line += [
                "--bind-try" if paths.within_any(path, view.writable) else "--ro-bind-try",
                path,
                path,
            ]
    # A cover on a link would land on its target, which is either hidden too or not meant.
    covered = (p for p in hidden if os.path.exists(p) or paths.within_any(p, view.writable))
    return line + _covers([path for path in covered if not os.path.islink(path)])


def _covers(hidden: list[str]) -> list[str]:
    line = []
    for path in hidden:
        if os.path.exists(path) and not os.path.isdir(path):
            line += ["--ro-bind", os.devnull, path]
        else:
            line += ["--tmpfs", path, "--remount-ro", path]
    return line
