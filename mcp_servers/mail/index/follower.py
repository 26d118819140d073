"""The thread that keeps one account's index current, and does all other work on its store."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from capabilities.errors import EquerryError
from mcp_servers.kit.refresh import PATIENCE_SECONDS
from mcp_servers.mail.index.rounds import Rounds
from mcp_servers.mail.index.sync import Sync
from mcp_servers.mail.store.base import Refused, Throttled
from mcp_servers.mail.store.login import Login
from mcp_servers.mail.store.watch import Watch

log = logging.getLogger(__name__)

T = TypeVar("T")

POLL_SECONDS = 60
# Without CONDSTORE, a flag that changed outside the inbox is seen this much later at most.
_THOROUGH_SECONDS = 900
_NUDGE_SECONDS = 5
_RECHECK_SECONDS = 2
_LONGEST_PAUSE = 300
# Some servers refuse a good password for a moment, but many tries get an account locked.
_REFUSED_PAUSES = (10, 60, 300, 3600)
# `now` waits through a failure while the pause after it is no longer than this.
_PATIENT_PAUSE = {"unavailable": 0.5, "invalid_state": 2, "rate_limited": 30}


class Follower:
    """Times are by the wall clock, which unlike the monotonic one goes on during sleep."""

    def __init__(self, login: Login, sync: Sync) -> None:
        self.sync = sync
        self.failure: EquerryError | None = None
        self._login = login
        self._rounds = Rounds(sync)
        self._watch = Watch(login, sync.store, self._changed)
        self._state = threading.Condition()
        self._errands: list[tuple[Callable[[Sync], Any], Future[Any]]] = []
        # Each request to look takes the next number. `_settled` is the last one fully served.
        self._asked, self._serving, self._looked, self._settled = 1, 0, 0, 0
        # The folders whose flags the next look, and the one under way, are to check.
        self._thorough: set[str] = set()
        self._taken: set[str] = set()
        self._failures = 0
        self._pause = self._paused_at = self._looked_at = self._thorough_at = 0.0
        self._woke_at = self._busy_at = time.time()
        self._watching = self._hinted = self._closed = False
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def has_looked(self) -> bool:
        return self._looked > 0

    def now(self) -> None:
        """Wait until the index holds all that the store held at this call."""
        with self._state:
            self._thorough_at = 0
            self._resume()
            ticket = self._ask()
            self._state.wait_for(lambda: self._settled >= ticket or self._given_up())
            if self._settled < ticket:
                raise self.failure or _closed()

    def soon(self) -> None:
        """Before a read. It waits only just after a start or a sleep, when the index is old."""
        with self._state:
            age = abs(time.time() - self._looked_at)
            slept = self.has_looked and age > 2 * POLL_SECONDS
            if slept and self._woke_at < self._looked_at and not self.failure:
                self._woke_at = time.time()
            if self.failure and self.failure.code == "unavailable" and self._pause > _NUDGE_SECONDS:
                # The network may be back.
                self._pause = _NUDGE_SECONDS
            if age > _NUDGE_SECONDS and self._asked == self._looked:
                self._ask()
            self._state.notify_all()
            self._await(min(self._woke_at + PATIENCE_SECONDS - time.time(), PATIENCE_SECONDS))

    def recheck(self) -> None:
        """Before saying that there is no such mail, give the store a moment to show some."""
        with self._state:
            filling = self._settled < self._asked and time.time() - self._busy_at > PATIENCE_SECONDS
            if not self.failure and not filling:
                self._ask()
                self._await(_RECHECK_SECONDS)

    def run(self, errand: Callable[[Sync], T]) -> T:
        """Do something with the store, ahead of any indexing."""
        result: Future[T] = Future()
        with self._state:
            if self._closed:
                raise _closed()
            self._errands.append((errand, result))
            self._state.notify_all()
        return result.result()

    def retry(self) -> None:
        """The password or token has changed."""
        with self._state:
            if self.failure and self.failure.code == "denied":
                self._resume()
            self._watching = False
            self._ask()

    def close(self) -> None:
        with self._state:
            self._closed = True
            self._state.notify_all()
        self._watch.close()

    def _changed(self, flags: bool) -> None:
        with self._state:
            self._hinted = True
            self._thorough |= {"INBOX"} if flags else set()
            self._ask()

    def _ask(self) -> int:
        if self._settled == self._asked:
            self._busy_at = time.time()
        self._asked += 1
        self._state.notify_all()
        return self._asked

    def _resume(self) -> None:
        self.failure, self._failures, self._pause = None, 0, 0

    def _await(self, seconds: float) -> None:
        ticket = self._asked
        self._state.wait_for(lambda: self._settled >= ticket or self.failure, max(seconds, 0))

    def _given_up(self) -> bool:
        patience = _PATIENT_PAUSE.get(self.failure.code, 0) if self.failure else 0
        return self._closed or self._pause > patience

    def _rest(self) -> float:
        """How many seconds from now the next step is due."""
        if self._pause:
            return self._pause - abs(time.time() - self._paused_at)
        if self._settled < self._asked:
            return 0
        return POLL_SECONDS - abs(time.time() - self._looked_at)

    def _run(self) -> None:
        while not self._closed or self._errands:
            with self._state:
                while not (self._errands or self._closed) and (rest := self._rest()) > 0:
                    self._state.wait(min(rest, POLL_SECONDS))
                errands, self._errands = self._errands, []
            for errand, result in errands:
                try:
                    result.set_result(errand(self.sync))
                except Exception as error:
                    result.set_exception(error)
                with self._state:
                    self._ask()
            if not self._closed and self._rest() <= 0:
                self._attempt()
        self.sync.store.close()
        self.sync.mailbox.index.close()

    def _attempt(self) -> None:
        failure, settled, secret = None, False, self._login.secret
        try:
            settled = self._step()
        except EquerryError as error:
            failure = error
        except Exception as error:
            if not self._closed:
                log.exception("indexing failed")
            self.sync.store.close()
            cause = f"Indexing failed ({type(error).__name__}). Check that the disk has room"
            failure = EquerryError("unavailable", f"{cause}, then run `equerry sync`.")
        with self._state:
            if failure:
                self._rounds.abandon()
                self._watching = False
                self._thorough |= self._taken
                self._ask()
            if failure and secret == self._login.secret:
                self.failure, self._failures = failure, self._failures + 1
                self._pause, self._paused_at = _pause(failure, self._failures), time.time()
            else:
                self.failure, self._pause = None, 0
                # The look may yet fail at the same folder as before.
                self._failures *= self._rounds.is_looking
                self._settled = self._looked if settled else self._settled
            self._state.notify_all()

    def _step(self) -> bool:
        """True if that leaves nothing to do."""
        age, hinted, self._hinted = abs(time.time() - self._looked_at), self._hinted, False
        if hinted:
            with suppress(Refused, Throttled):
                self._rounds.inbox()
        if not self._rounds.is_looking and (self._looked < self._asked or age >= POLL_SECONDS):
            with self._state:
                self._serving, self._taken, self._thorough = self._ask(), self._thorough, set()
                if everywhere := abs(time.time() - self._thorough_at) > _THOROUGH_SECONDS:
                    self._thorough_at = time.time()
                    self._taken = {folder.name for folder in self.sync.mailbox.folders()}
            self._rounds.begin(self._taken, retry=everywhere)
            self._watching &= age < 2 * POLL_SECONDS
        if self._rounds.is_looking and self._rounds.look():
            self._looked, self._looked_at, self._taken = self._serving, time.time(), set()
        settled = self._rounds.finish()
        if not self._watching:
            self._watching = True
            self._watch.renew()
        return settled


def _pause(failure: EquerryError, failures: int) -> float:
    if failure.code == "denied":
        return _REFUSED_PAUSES[min(failures, len(_REFUSED_PAUSES)) - 1]
    pause = min(0.125 * 2.0 ** min(failures, 20), _LONGEST_PAUSE)
    return max(4 * pause, failure.seconds) if isinstance(failure, Throttled) else pause


def _closed() -> EquerryError:
    return EquerryError("unavailable", "The account's settings changed. Try again.")
