"""Reads what is piped in with a request, and never waits long for an input that stays silent."""

import os
import select
import stat
import sys
from contextlib import suppress
from pathlib import Path

import click

from capabilities.jobs import MAX_PIPED_BYTES, too_much_piped

# A script's own input is inherited by the commands in it, and may stay open and empty for ever.
GLANCE_SECONDS = 1.0
# For a command that is known to write to us.
PATIENT_SECONDS = 30.0


def read(wanted: bool | None) -> bytes:
    """`wanted` is the owner's word on it, if they gave any."""
    if wanted is False or sys.stdin is None or not (wanted or _is_for_us()):
        return b""
    data = b""
    while len(data) <= MAX_PIPED_BYTES:
        if not wanted and not _arrives(begun=bool(data)):
            outcome = "only what came so far is used" if data else "it is left out"
            advice = "--stdin waits for all of it, and --no-stdin does not look"
            click.echo(f"equerry: Standard input is silent, so {outcome}. {advice}.", err=True)
            return data
        try:
            piece = os.read(0, 65536)
        except BlockingIOError:
            select.select([0], [], [])
            continue
        except OSError:
            # `nohup` leaves an input that is open only for writing.
            piece = b""
        if not piece:
            return data
        data += piece
    raise too_much_piped()


def back_to_the_keyboard() -> None:
    """So that a job with piped text can still ask before each change."""
    if sys.stdout.isatty() and not sys.stdin.isatty():
        with suppress(OSError), open("/dev/tty", "rb", buffering=0) as keyboard:
            os.dup2(keyboard.fileno(), 0)


def _is_for_us() -> bool:
    mode = os.fstat(0).st_mode
    if stat.S_ISREG(mode):
        # If it has been begun, it is someone else's, as in `while read goal; do …; done < goals`.
        return os.lseek(0, 0, os.SEEK_CUR) == 0
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _arrives(*, begun: bool) -> bool:
    if select.select([0], [], [], GLANCE_SECONDS)[0]:
        return True
    more = PATIENT_SECONDS - GLANCE_SECONDS if begun or _in_a_pipeline() else 0
    return bool(select.select([0], [], [], more)[0])


def _in_a_pipeline() -> bool:
    """Whether another child of our shell writes to our input."""
    import psutil

    with suppress(psutil.Error):
        for sibling in psutil.Process(os.getppid()).children():
            with suppress(OSError):
                if sibling.pid != os.getpid() and _writes_to_us(sibling.pid):
                    return True
    return False


def _writes_to_us(pid: int) -> bool:
    if Path("/proc/self/fd").is_dir():
        return os.path.samestat(os.stat(f"/proc/{pid}/fd/1"), os.fstat(0))
    # An interactive shell gives each pipeline a process group of its own.
    return os.getpgid(pid) == os.getpgrp() != os.getpgid(os.getppid())
