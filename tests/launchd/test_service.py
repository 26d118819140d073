import configparser
import os
import plistlib
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from assistant.client import Client, Home, NotRunning
from assistant.starting import CRASHES, Start
from capabilities.errors import EquerryError
from launchd import lock, managers, ondemand, service
from tests.support import manager
from tests.support.servers import program

ODD = "a b%h$HOME&<é>;#"
# From launchd.plist(5).
KEYS = {
    "Label": str,
    "ProgramArguments": list,
    "EnvironmentVariables": dict,
    "WorkingDirectory": str,
    "RunAtLoad": bool,
    "KeepAlive": dict,
    "ThrottleInterval": int,
    "ExitTimeOut": int,
    "ProcessType": str,
    "StandardErrorPath": str,
    "LimitLoadToSessionType": str,
}


@pytest.fixture(params=[ODD, ODD + "\"'\\=`"])
def odd(request, tmp_path, monkeypatch):
    """An environment, and a Python, in a folder with an awkward name."""
    (folder := tmp_path / request.param).mkdir()
    (folder / "python").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(folder / "python"))
    return {
        "HOME": str(tmp_path),
        "EQUERRY_HOME": str(folder / "home"),
        "EQUERRY_PASSPHRASE_FILE": str(folder / "passphrase"),
        "PATH": "/usr/bin:.:/bin",
        "https_proxy": "http://kim:hunter2@proxy.test",
        "OPENAI_API_KEY": "hunter2",
    }


def carried(env):
    paths = {name: value for name, value in env.items() if name.startswith("EQUERRY")}
    return {**paths, "PATH": "/usr/bin:/bin"}


def test_systemd_accepts_the_unit_and_reads_it_as_it_was_meant(odd, tmp_path):
    (unit := tmp_path / "equerry.service").write_text(service.text("systemd", odd))
    verify = [program("systemd-analyze"), "--user", "verify", "--recursive-errors=no", unit]
    env = {"XDG_RUNTIME_DIR": str(tmp_path), "HOME": str(tmp_path)}
    done = subprocess.run(verify, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    env["SYSTEMD_LOG_LEVEL"] = "debug"
    read = subprocess.run(verify, env=env, capture_output=True, text=True).stdout
    assert dict(re.findall(r"\tEnvironment: (\w+)=(.*)", read)) == carried(odd)
    line = re.sub(r"\\([$`])", r"\1", re.search("Command Line: (.*)", read)[1])
    assert shlex.split(line)[-5:] == [sys.executable, "-P", "-m", "assistant", "--service=systemd"]
    assert "Restart: on-failure" in read


def test_the_plists_use_documented_keys_and_hold_no_secret(odd):
    agents = managers.of(Home.find(odd), odd, "launchd")
    daemon, tray = (plistlib.loads(text.encode()) for text in (agents.text(), agents.tray_text()))
    for agent, path in ((daemon, agents.path), (tray, agents.tray_path)):
        assert {key: type(value) for key, value in agent.items()}.items() <= KEYS.items()
        assert f"{agent['Label']}.plist" == path.name
        assert (agent["RunAtLoad"], agent["ProgramArguments"][0]) == (True, sys.executable)
        assert agent["ProcessType"] in ("Background", "Standard", "Adaptive", "Interactive")
        assert agent["EnvironmentVariables"] == carried(odd)
    assert daemon["KeepAlive"] == {"SuccessfulExit": False}
    assert (tray["ProgramArguments"][-1], "KeepAlive" in tray) == ("tray", False)


def test_the_trays_entry_is_quoted_as_the_desktop_entry_format_asks(odd):
    entry = configparser.ConfigParser(interpolation=None)
    entry.read_string(managers.of(Home.find(odd), odd, "systemd").tray_text())
    line = entry["Desktop Entry"]["Exec"].replace("\\\\", "\\")
    assert "%" not in line.replace("%%", "")
    shown = f"printf '%s\\n' {line.replace('%%', '%')}"
    words = subprocess.check_output(["sh", "-c", shown], text=True).splitlines()
    assert dict(word.split("=", 1) for word in words[1:4]) == carried(odd)
    assert words[-5:] == [sys.executable, "-P", "-m", "tui", "tray"]


def test_each_home_has_a_service_of_its_own_and_a_name_must_fit_a_line(tmp_path):
    usual, other = {"HOME": str(tmp_path)}, {"HOME": str(tmp_path), "EQUERRY_HOME": "/a\nb"}
    names = [managers.of(Home.find(env), env, "systemd").path.name for env in (usual, other)]
    assert names[0] == "equerry.service" != names[1]
    with pytest.raises(EquerryError, match="EQUERRY_HOME has a control character"):
        service.text("systemd", other)


@pytest.fixture
def orders(owner):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_CONFIG_HOME"):
        owner.env.pop(name, None)
    owner.env["HOME"] = str(owner.root)
    return manager.put_on_path(owner.root / "manager", owner.env)


def test_commands_go_through_systemd_once_it_is_installed(owner, orders):
    before = owner.api.get("status")["pid"]
    found = owner.json("service", "install")
    assert (found["running"], found["tray"], "enable-linger" in found["notes"][0]) == (True,) * 3
    assert found["pid"] == owner.api.get("status")["pid"] != before
    assert orders()[:3] == ["daemon-reload", "enable", "start"]
    assert "again at login" in owner.run("daemon", "stop").stdout
    assert (orders(), service.status(owner.env).running) == (["stop"], False)

    # As over SSH, where the manager may be out of reach.
    (owner.root / "manager/unreachable").touch()
    assert owner.api.get("status")["manager"] is None
    assert "outside it" in service.status(owner.env).notes[1]
    with pytest.raises(EquerryError, match=r"no systemd session.*daemon run"):
        service.install(owner.env)
    (owner.root / "manager/unreachable").unlink()

    gone = service.uninstall(owner.env)
    assert not any((gone.installed, gone.tray, lock.held(owner.home)))
    assert not [path for path in (owner.root / ".config").rglob("*") if path.is_file()]


def test_under_launchd_a_broken_config_is_told_and_not_retried(owner, orders, monkeypatch):
    monkeypatch.setattr(managers, "NATIVE", "launchd")
    config = owner.home.config.read_text()
    owner.home.config.write_text("broken")
    with pytest.raises(EquerryError, match=r"installed, but does not start.*config.toml is broken"):
        service.install(owner.env)
    assert "config.toml is broken" in service.status(owner.env).trouble
    with pytest.raises(NotRunning, match="is broken"):
        Client(owner.home).get("status")
    owner.home.config.write_text(config)
    orders()
    assert owner.api.get("status")["manager"] == "launchd"
    assert set(orders()) == {"kickstart"}
    ondemand.stop_between_changes(owner.home, owner.env)
    assert (orders(), owner.home.crashes.exists()) == (["bootout"], False)
    assert service.uninstall(owner.env).tray is False


def as_service(owner, name):
    """In a process of its own, for its exit status."""
    env = {**owner.env, "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    line = [*ondemand.DAEMON, f"--service={name}"]
    return subprocess.run(line, env=env, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(("name", "stays_down"), [("launchd", 0), ("systemd", 78)])
def test_it_gives_up_after_five_crashes(name, stays_down, owner, monkeypatch):
    monkeypatch.setattr("assistant.starting._lock", lambda home: None)
    for _ in range(CRASHES):
        Start(owner.home, name).count()
    assert as_service(owner, name).returncode == stays_down
    assert "RestartPreventExitStatus=78" in service.text("systemd", owner.env)
    assert "crashed 5 times" in lock.condition(owner.home).trouble
    assert not owner.home.crashes.exists()


def test_a_journal_from_a_newer_version_is_left_alone(tmp_path):
    from assistant.journal import Journal

    Journal(path := tmp_path / "journal.db", b"key").close()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE _sqlite_migrations SET name = 'm999_later' WHERE name LIKE 'm001%'")
    with pytest.raises(EquerryError, match="A newer Equerry"):
        Journal(path, b"key")
