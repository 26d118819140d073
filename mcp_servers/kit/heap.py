"""Hands freed memory back to the system. glibc would keep what a burst of work once needed."""

import asyncio
import ctypes
import time

_LOOK_SECONDS = 20
# Of processor time. Less than this has freed nothing worth the while.
_WORK_SECONDS = 0.1


async def keep_trimmed() -> None:
    """For as long as the process runs."""
    trim, trimmed = getattr(ctypes.CDLL(None), "malloc_trim", None), 0.0
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        if trim and time.process_time() - trimmed > _WORK_SECONDS:
            trim(0)
            trimmed = time.process_time()
