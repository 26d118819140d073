"""Sets back the clock of a daemon and its servers from outside, as the product has no such switch.

Shifting the data instead would change what "Friday" and "December 13" mean in the tasks.
"""

import os
import time

_SITECUSTOMIZE = """
import sys, time

# time_machine would load pytest, which is most of a start.
sys.modules["pytest"] = None
import time_machine

del sys.modules["pytest"]
time_machine.travel(time.time() + {offset}, tick=True).start()
"""


def set_to(moment, owner):
    """For processes that are yet to start. Their clocks agree, and run on from `moment`."""
    folder = owner.root / "clock"
    folder.mkdir()
    offset = moment.timestamp() - time.time()
    (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE.format(offset=offset))
    folders = (str(folder), owner.env.get("PYTHONPATH"))
    owner.env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
