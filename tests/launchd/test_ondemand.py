import json
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.owner import Owner, gone

pytestmark = pytest.mark.spawned


STOPPED = {"running": False, "pid": None, "servers": []}


def test_status_starts_nothing_and_stop_leaves_nothing(owner):
    assert owner.json("daemon", "status") == STOPPED
    assert not owner.home.lock.exists()
    owner.folder("notes")
    status = owner.json("daemon", "status")
    assert [server["name"] for server in status["servers"]] == ["files"]
    processes = [psutil.Process(each["pid"]) for each in (status, *status["servers"])]
    assert not [c for process in processes for c in process.net_connections("inet")]
    assert stat.S_IMODE(owner.home.run.stat().st_mode) == 0o700
    assert owner.json("daemon", "stop") == STOPPED
    assert all(map(gone, processes[1:]))
    assert owner.json("daemon", "status") == STOPPED


def test_clients_that_start_together_share_one_daemon(owner):
    with ThreadPoolExecutor(5) as pool:
        pids = set(pool.map(lambda _: owner.json("daemon", "start")["pid"], range(5)))
    assert len(pids) == 1
    assert "running already" in owner.fails("daemon", "run")


def test_running_in_the_foreground(owner):
    command = [*owner.command, "daemon", "run", "--json"]
    with subprocess.Popen(command, env=owner.env, stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["pid"] == process.pid
        assert owner.json("daemon", "status")["pid"] == process.pid
        process.terminate()
    assert process.returncode == 0


def test_a_home_that_is_relative_and_too_deep_for_a_socket(tmp_path):
    (deep := tmp_path / ("d" * 120)).mkdir()
    with Owner(deep) as owner:
        owner.env |= {"EQUERRY_HOME": "home", "EQUERRY_PASSPHRASE_FILE": "passphrase"}
        assert owner.json("jobs") == []
        assert owner.home.socket.is_socket()


def test_the_command_loads_no_heavy_library():
    code = "import sys, tui.cli.main; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "click" in loaded
    assert not {"mcp", "pydantic", "textual", "anthropic", "openai", "httpx"} & set(loaded)
