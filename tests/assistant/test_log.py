import json
import subprocess
import sys

from assistant import log

PROGRAM = """
import logging, pathlib, subprocess, sys, threading
from assistant import log
log.MAX_BYTES = 3000
log.start().keep_in(pathlib.Path(sys.argv[1]), echo=False)
for number in range(200):
    logging.getLogger("assistant.test").info("record %d", number)
subprocess.run(["sh", "-c", "printf 'plain \\033[2J' >&2"])
logging.getLogger("pypdf").warning("cannot read " + sys.argv[2])
def read():
    try:
        int(sys.argv[2])
    except ValueError as error:
        raise KeyError(sys.argv[2]) from error
threading.Thread(target=read).start()
"""


def test_the_log_is_rotated_json_without_content_and_can_be_read(owner):
    subprocess.run([sys.executable, "-c", PROGRAM, owner.home.log, "my diagnosis"], check=True)
    files = sorted(owner.home.data.glob("daemon.log*"), reverse=True)
    assert len(files) == log.OLDER_FILES + 1
    assert all(f.stat().st_size <= 3000 and not f.stat().st_mode & 0o77 for f in files)
    text = "".join(file.read_text() for file in files)
    *counted, stray, library, fault = records = list(map(json.loads, text.splitlines()))
    assert [each["message"] for each in counted] == [f"record {n}" for n in range(200)][
        -len(counted) :
    ]
    assert "diagnosis" not in text
    assert (stray["source"], library["level"], fault["error"]) == ("stderr", "warning", "KeyError")
    assert "in read\ncaused by ValueError" in fault["traceback"]

    assert owner.json("logs", "--limit", "1000") == records
    with owner.home.log.open("a") as file:
        file.write("No module named assistant\n")
    shown = owner.run("logs", "--level", "warning").stdout
    assert ("plain \\x1b[2J" in shown, "No module" in shown, "record" in shown) == (
        True,
        True,
        False,
    )
    assert not owner.home.lock.exists()
