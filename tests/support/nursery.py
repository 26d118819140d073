"""Forks daemons, servers and commands from a process that has done their imports.

Imports are nine tenths of a restart. Each child runs its module's `main`, and all else that they
share is the key of the usual vault.
"""

import fcntl
import gc
import importlib
import marshal
import os
import pkgutil
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).parents[2]
PASSPHRASE = "correct horse"


@contextmanager
def running(*under, traps=True):
    """Gives the folder to put on PYTHONPATH, which has any `traps` too, and as `root` the file
    system that the children see. `under` is a command to run them all in."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        shutil.copy(Path(__file__).with_name("stand_in.py"), f"{folder}/sitecustomize.py")
        line = [*under, sys.executable, "-m", __name__, folder, *["traps"] * traps]
        with subprocess.Popen(line, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as it:
            assert it.stdout.readline() == b"ready\n"
            yield Path(folder)


def serve(folder, trapped):
    from tests.support.crashes import traps

    for package in ("assistant", "mcp_servers", "tui.cli"):
        for module in pkgutil.walk_packages(
            [str(ROOT.joinpath(*package.split(".")))], f"{package}."
        ):
            if not any(word in module.name for word in ("__main__", "worker", "anthropic")):
                importlib.import_module(module.name)
    for name in ("anyio._backends._asyncio", "httpcore", "openai.resources", "tomlkit"):
        importlib.import_module(name)
    _derive_once()
    if trapped:
        traps.install(folder)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(folder / "nursery"))
        listener.listen(16)
        (folder / "root").symlink_to(f"/proc/{os.getpid()}/root")
        print("ready", flush=True)
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            with listener.accept()[0] as line:
                if not os.fork():
                    listener.close()
                    try:
                        _become(line)
                    except Exception:
                        traceback.print_exc()
                    finally:
                        os._exit(0)


def _derive_once():
    """scrypt would be most of what is left of a start, so new vaults get a salt that it has met."""
    from vault import keys, store

    salt, scrypt = os.urandom(16), keys.Scrypt
    derive = cache(lambda secret, **cost: scrypt(**cost).derive(secret))
    keys.Scrypt = lambda **cost: SimpleNamespace(derive=lambda secret: derive(secret, **cost))

    def urandom(size):
        return salt if size == 16 and "EQUERRY_PASSPHRASE_FILE" in os.environ else os.urandom(size)

    store.os = SimpleNamespace(**vars(os) | {"urandom": urandom})
    with tempfile.NamedTemporaryFile("w") as file:
        print(PASSPHRASE, file=file, flush=True)
        keys.from_passphrase(Path(file.name), salt)


def _become(line):
    request, descriptors, *_ = socket.recv_fds(line, 1 << 20, 4)
    sys.argv, environment, folder = marshal.loads(request)
    os.setsid()
    os.chdir(folder)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for standard, given in enumerate(descriptors[:3]):
        os.dup2(given, standard)
        os.close(given)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    if descriptors[3:]:
        os.environ["EQUERRY_LIFELINE"] = str(descriptors[3])
    # The kernel kills this process when the stand-in's end of the line closes.
    fcntl.fcntl(line, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(line, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(line, fcntl.F_SETFL, os.O_ASYNC)
    if "--detach" in sys.argv:
        os.register_at_fork(after_in_child=line.close)
    status = 1
    try:
        runpy.run_module(sys.argv[0], run_name="__main__")
        status = 0
    except SystemExit as leaving:
        status = leaving.code or 0
    except Exception:
        traceback.print_exc()
    if not isinstance(status, int):
        print(status, file=sys.stderr)
        status = 1
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
        line.send(bytes([status]))


if __name__ == "__main__":
    serve(Path(sys.argv[1]), "traps" in sys.argv[2:])
