"""Times `audit verify` and `forget` on a long journal, and how long they keep the daemon waiting.

python -m tests.benchmarks.journal_scale [EVENTS]
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from assistant.journal import Journal
from tests.support.owner import Owner
from tests.support.records import work
from vault import Vault

EVENTS_PER_JOB = 20


def fill(owner, events):
    key = Vault.open(owner.home.data / "vault", owner.root / "passphrase").key_for("journal")
    with closing(Journal(owner.home.data / "journal.db", key)) as journal:
        while journal.events.last < events:
            with journal.transaction():
                for _ in range(100):
                    job = work(journal)
                    for _ in range(EVENTS_PER_JOB - 7):
                        journal.events.record("tool_result", {"words": "text " * 40}, job=job)
    return job


def timed(api, name, request):
    waits, started = [], time.monotonic()
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(request)
        while not asking.done() and time.monotonic() < started + 900:
            asked = time.monotonic()
            api.get("status")
            waits.append(time.monotonic() - asked)
            time.sleep(0.05)
    print(f"{name}: {time.monotonic() - started:.1f} s, {asking.result()}")
    median = sorted(waits)[len(waits) // 2]
    print(f"  status meanwhile: median {median * 1000:.0f} ms, longest {max(waits) * 1000:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Owner(Path(folder)) as owner:
        job, api = fill(owner, int(sys.argv[1]) if sys.argv[1:] else 1_000_000), owner.api
        print(f"{(owner.home.data / 'journal.db').stat().st_size / 1e6:.0f} MB")
        timed(api, "verify", lambda: api.get("audit"))
        timed(api, "forget one job", lambda: api.post("forget", ids=[job]))
        timed(api, "forget all", lambda: api.post("forget", all=True))
        timed(api, "verify", lambda: api.get("audit"))
