"""Starts the daemon when a client needs it, and stops it."""

import fcntl
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

from assistant.client import API_REVISION, Client, Home, NotRunning
from capabilities.errors import EquerryError

START_SECONDS = 60
STOP_SECONDS = 20

# Without -P, a stray vault.py in the working folder would be imported in place of ours.
DAEMON = (sys.executable, "-P", "-m", "assistant")


def connect(env: Mapping[str, str] = os.environ) -> Client:
    """A client of the daemon that this environment selects, started if need be.

    One that has been running since before an upgrade is replaced. Its jobs go on.
    """
    client = Client(Home.find(env))
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        try:
            status = client.get("status", timeout=START_SECONDS)
        except EquerryError as error:
            # Another daemon holds the lock while it starts or stops: wait to see which.
            if isinstance(error, NotRunning) and not _locked(client.home):
                _start(client.home, env)
            else:
                time.sleep(0.05)
        else:
            if status.get("api", 1) >= API_REVISION:
                return client
            stop(client.home)
    raise _failed(client.home)


def stop(home: Home) -> bool:
    """Returns once the daemon and its servers are gone, and says whether one was running."""
    if not _locked(home):
        return False
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline, sent = time.monotonic() + STOP_SECONDS, False
        while time.monotonic() < deadline:
            if not _locked(home):
                return True
            with suppress(ValueError, ProcessLookupError):
                if not sent:
                    os.kill(int(home.lock.read_text()), number)
                    sent = True
            time.sleep(0.02)
    raise EquerryError("unavailable", f"The daemon will not stop. Its pid is in {home.lock}.")


def _locked(home: Home) -> bool:
    try:
        with open(home.lock) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False


def _start(home: Home, env: Mapping[str, str]) -> None:
    home.create()
    # The daemon works from the root folder, where a relative path would mean something else.
    paths = ("EQUERRY_HOME", "EQUERRY_PASSPHRASE_FILE", "EQUERRY_MODELS")
    absolute = {n: os.path.abspath(os.path.expanduser(env[n])) for n in paths if env.get(n)}
    with (
        open(home.log, "ab") as log,
        subprocess.Popen(
            [*DAEMON, "--detach"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            env={**env, **absolute},
            cwd="/",
            start_new_session=True,
        ) as process,
    ):
        assert process.stdout
        ready = select.select([process.stdout], [], [], START_SECONDS)[0]
        line = process.stdout.readline() if ready else b""
    if not line:
        raise _failed(home)
    # `already_done` means that another client's daemon won the race, which is just as good.
    if (error := json.loads(line)) and error["code"] != "already_done":
        raise EquerryError.from_json(error)


def _failed(home: Home) -> EquerryError:
    return EquerryError(
        "unavailable",
        f"The daemon did not start, or does not answer. Read {home.log}, and try `equerry daemon "
        "stop`.",
    )
