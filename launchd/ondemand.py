"""Starts the daemon when a client needs it, and stops it: through the service, if there is one."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

from assistant.client import Client, Condition, Home, NotRunning
from capabilities.errors import EquerryError
from launchd import lock, managers, upgrade

START_SECONDS = 60
STOP_SECONDS = lock.STOP_SECONDS
# Long enough to answer a desktop's unlock prompt.
PROMPT_SECONDS = 20

# Without -P, a stray vault.py in the working folder would be imported in place of ours.
DAEMON = (sys.executable, "-P", "-m", "assistant")

# An order to start is lost if the manager has not yet seen the last daemon end.
_AGAIN_SECONDS = 3
# Daemons that are still older than this program after a restart. Another would not help.
_futile: set[tuple[int, int]] = set()


def connect(
    env: Mapping[str, str] = os.environ, *, prompt: bool = False, ordered: bool = False
) -> Client:
    """A client of the daemon that this environment selects, started if need be.

    One that has been running since before an upgrade is replaced, unless it is in the middle of a
    change. Its jobs go on. With `prompt`, a locked keyring asks for its password once more.
    `ordered` says that `order_start` has just been called.
    """
    client = Client(home := Home.find(env))
    deadline = time.monotonic() + START_SECONDS
    orders, replaced = [time.monotonic()] * ordered, False
    while time.monotonic() < deadline:
        try:
            status = client.get("status", timeout=START_SECONDS)
        except EquerryError as error:
            held, said = lock.held(home), lock.condition(home)
            expected = orders[1:] or (orders and time.monotonic() < orders[0] + _AGAIN_SECONDS)
            if said and said.state == "waiting":
                _await_keyring(home, said, prompt)
            elif said and said.error and orders:
                raise _of_service(said.error) from None
            # Another daemon holds the lock while it starts or stops: wait to see which.
            elif not isinstance(error, NotRunning) or held or expected:
                time.sleep(0.05)
            else:
                # A daemon asks for the keyring's password as it starts.
                prompt = False
                orders += [time.monotonic()] if _start(home, env, not orders) else []
            continue
        which = status["pid"], status.get("api", 1)
        if which in _futile or not upgrade.outdated(status, Condition.read(home)):
            return client
        if replaced or not _restart_helps(home, env):
            _futile.add(which)
            _say("The daemon is from another installation. Run `equerry service install`.")
            return client
        if busy := upgrade.retire(client, status["pid"]):
            # Waiting here would keep the owner from stopping that very change.
            _say(f"The daemon is out of date. It is restarted once {busy[0]} has ended.")
            return client
        replaced, orders, deadline = True, [], time.monotonic() + START_SECONDS
    raise _failed(home)


def stop(home: Home, env: Mapping[str, str] = os.environ) -> bool:
    """Returns once the daemon and its servers are gone, and says whether one was running."""
    was_running = lock.held(home)
    # Also when none runs, as the manager may be about to restart one.
    if (manager := managers.of(home, env)).installed:
        with suppress(EquerryError):
            manager.stop()
    lock.end(home)
    return was_running


def stop_between_changes(home: Home, env: Mapping[str, str] = os.environ) -> None:
    """Like `stop`, but it waits for a held or started change, and raises if that takes long."""
    deadline = time.monotonic() + STOP_SECONDS
    while (pid := lock.holder(home)) and (busy := upgrade.retire(Client(home), pid)):
        if time.monotonic() > deadline:
            advice = "Try again when that has ended, or run `equerry daemon stop` first."
            raise EquerryError("invalid_state", f"The daemon is busy with {busy[0]}. {advice}")
        time.sleep(0.25)
    stop(home, env)


def order_start(home: Home, manager: managers.Manager) -> None:
    """A start that somebody asks for gets a clean slate."""
    home.crashes.unlink(missing_ok=True)
    if (said := lock.condition(home)) and said.state == "failed":
        home.condition.unlink(missing_ok=True)
    manager.start()


def _restart_helps(home: Home, env: Mapping[str, str]) -> bool:
    """Not if the service would only start the same old code again."""
    manager, said = managers.of(home, env), lock.condition(home)
    if not (manager.installed and said and said.manager) or upgrade.replaced(said):
        return True
    return manager.is_ours


def _await_keyring(home: Home, said: Condition, prompt: bool) -> None:
    """Returns once the daemon goes on. A script is kept waiting only while a prompt is open."""
    with suppress(ProcessLookupError):
        os.kill(said.pid, signal.SIGUSR2 if prompt else signal.SIGUSR1)
    watched, told = os.isatty(0) and os.isatty(2), False
    deadline = time.monotonic() + (START_SECONDS if watched else PROMPT_SECONDS)
    while (now := lock.condition(home)) and now.state == "waiting" and now.error:
        looked = now.looks > said.looks and not now.asking
        if time.monotonic() > deadline or (looked and not watched):
            raise EquerryError.from_json(now.error)
        if looked and not told:
            told = True
            _say(now.error["message"])
        time.sleep(0.05)


def _start(home: Home, env: Mapping[str, str], first: bool) -> bool:
    """Whether the service manager has taken the order. If not, the daemon has been started here."""
    home.create()
    manager = managers.of(home, env)
    # A service whose program has gone, or that is out of reach as over SSH, stops nobody.
    if manager.installed and os.path.exists(manager.program):
        with suppress(EquerryError):
            if first:
                order_start(home, manager)
            else:
                manager.start()
            return True
    _spawn(home, env)
    return False


def _spawn(home: Home, env: Mapping[str, str]) -> None:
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


def _say(text: str) -> None:
    print(f"equerry: {text}", file=sys.stderr)


def _of_service(said: dict[str, str]) -> EquerryError:
    error = EquerryError.from_json(said)
    if "EQUERRY_" not in error.message:
        return error
    advice = (
        "The service keeps its own variables: after setting one, run `equerry service install`."
    )
    return EquerryError(error.code, f"{error.message} {advice}")


def _failed(home: Home) -> EquerryError:
    return EquerryError(
        "unavailable",
        "The daemon did not start, or does not answer. Read `equerry logs`, which shows "
        f"{home.log}, and try `equerry daemon stop`.",
    )
