"""The thread that keeps one copy current, and how long a read waits for it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from capabilities.errors import EquerryError

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 5
# A source that answers within the first of these is asked before each read, and one that needs
# more than the second keeps no read waiting unless the copy is old.
_INSTANT_SECONDS, _BRISK_SECONDS = 0.1, 0.5
# Between those, and for the background, asking may take up one part in this many of the time.
_SHARE = 20
_AFTER_REFUSAL_SECONDS = 3600


class Follower:
    """Times are by the wall clock, which unlike the monotonic one goes on during sleep."""

    def __init__(self, look: Callable[[], float], poll: float, finish: Callable[[], None]) -> None:
        self.failure: EquerryError | None = None
        self._look, self._poll, self._finish = look, poll, finish
        self._state = threading.Condition()
        # Each request to look takes the next number.
        self._asked, self._served = 1, 0
        self._costs: deque[float] = deque(maxlen=5)
        self._looked_at = self._failing_took = 0.0
        self._looking_since: float | None = None
        self._closed = False
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def has_looked(self) -> bool:
        return self._served > 0

    @property
    def is_stuck(self) -> bool:
        """Whether the look under way has taken far longer than any read should wait."""
        since = self._looking_since
        return since is not None and time.time() - since > _PATIENCE_SECONDS + 2 * self._cost

    @property
    def usual_age(self) -> float:
        return max(self._poll, _SHARE * self._cost)

    @property
    def _cost(self) -> float:
        return min(self._costs, default=0)

    def now(self) -> None:
        """Wait until the copy holds all that the source held at this call."""
        self._await(self.ask(), None)
        if self.failure:
            raise self.failure

    def ask(self) -> int:
        with self._state:
            self._asked += 1
            self._state.notify_all()
            return self._asked

    def soon(self) -> Callable[[], None]:
        """Before a read: have it look if that is due. The function waits, if that is worth it."""
        age, cost = abs(time.time() - self._looked_at), self._cost
        if self.failure:
            due = self.failure.code not in ("denied", "rate_limited")
            patient = self._failing_took < _BRISK_SECONDS
        else:
            due = cost < _INSTANT_SECONDS or age > _SHARE * cost
            old = age > 2 * self.usual_age and cost < _PATIENCE_SECONDS
            patient = cost < _BRISK_SECONDS or old
        patient &= not self.is_stuck
        ticket, until = self.ask() if due else 0, time.monotonic() + _PATIENCE_SECONDS * patient
        return lambda: self._await(ticket, until - time.monotonic())

    def close(self) -> None:
        with self._state:
            self._closed = True
            self.failure = EquerryError("unavailable", "The account's settings changed. Try again.")
            self._state.notify_all()

    def _await(self, ticket: int, seconds: float | None) -> None:
        with self._state:
            self._state.wait_for(lambda: self._served >= ticket or self._closed, seconds)

    def _rest(self) -> float:
        # Many tries with a wrong password get an account locked.
        refused = self.failure and self.failure.code == "denied"
        pause = _AFTER_REFUSAL_SECONDS if refused else self.usual_age
        return 0 if self._served < self._asked else pause - abs(time.time() - self._looked_at)

    def _run(self) -> None:
        while True:
            with self._state:
                while not self._closed and (rest := self._rest()) > 0:
                    self._state.wait(min(rest, 60))
                if self._closed:
                    return self._finish()
                serving, started = self._asked, time.time()
                self._looking_since = started
            failure = self._attempt()
            with self._state:
                self._served, self._looked_at, self._looking_since = serving, time.time(), None
                self._failing_took = self._looked_at - started
                self.failure = self.failure if self._closed else failure
                self._state.notify_all()

    def _attempt(self) -> EquerryError | None:
        try:
            self._costs.append(self._look())
        except EquerryError as error:
            return error
        except Exception as error:
            if not self._closed:
                log.exception("copying failed")
            cause = f"Copying failed ({type(error).__name__}). Check that the disk has room"
            return EquerryError("unavailable", f"{cause}, then run `equerry sync`.")
        return None
