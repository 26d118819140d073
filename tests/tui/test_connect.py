import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import StdioServerParameters

import tui
from capabilities.errors import EquerryError
from launchd import ondemand
from tests.support.outside import connected
from tests.support.terminal import Terminal
from tui import hosts
from tui.hosts import json_text, yaml_text

LAUNCH = {"command": "/opt/Zoë's bin/equerry", "args": ["mcp", "all", "--client", "c"]}
OTHER = '{"mcpServers": {"other": {"command": "npx", "env": {"KEY": "hunter2"}}}}\n'
MOVERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "GOOSE_PATH_ROOT")


@pytest.fixture
def user(owner):
    """The owner's home folder, where the hosts keep their files."""
    for name in MOVERS:
        owner.env.pop(name, None)
    owner.env["HOME"] = str(owner.root / "kim")
    return owner.root / "kim"


def planned(path, host="cursor", launch=LAUNCH):
    host = hosts.HOSTS[host]
    return hosts.plan(host, path, "equerry", host.entry("equerry", launch))


def saved(folder, content):
    path = folder / "config"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def only_added_to(old, new):
    rest = iter(new)
    return all(character in rest for character in old)


def test_printing_needs_no_daemon_and_writes_nothing(owner, user):
    owner.env["EQUERRY_MODELS"] = "models"
    printed = owner.json("connect", "claude-desktop")
    entry = printed["config"]["mcpServers"]["equerry"]
    assert os.path.isabs(entry["command"])
    assert entry["args"][-4:] == ["mcp", "all", "--client", "claude-desktop"]
    assert entry["env"]["EQUERRY_MODELS"] == str(owner.root / "models")
    assert (printed["status"], json.loads(printed["text"])) == ("printed", printed["config"])
    assert "If an extension" in printed["warnings"][0]

    said = owner.run("connect", "goose", "--server", "mail", "--client", "my goose").stdout
    for words in ("goose/config.yaml", "equerry-mail:", "grant 'my goose' mail", "passphrase on"):
        assert words in said
    assert "correct horse" not in said
    assert not user.exists()
    assert not owner.home.socket.exists()


def test_writing_needs_consent_keeps_a_backup_and_happens_once(owner, user):
    path = saved(owner.root, OTHER)
    command = ("connect", "claude-code", "--file", "config", "--write")
    assert "Pass --yes" in owner.fails(*command)
    refused = owner.run(*command, stdin="n\n")
    assert (refused.returncode, path.read_text()) == (1, OTHER)
    assert ('"equerry"' in refused.stdout, "hunter2" in refused.stdout) == (True, False)

    written = owner.json(*command, stdin="y\n")
    servers = json.loads(OTHER)["mcpServers"] | written["config"]["mcpServers"]
    assert json.loads(path.read_text()) == {"mcpServers": servers}
    assert Path(written["backup"]).read_text() == OTHER
    assert "shell of its own" in written["warnings"][0]
    assert "Nothing to do" in owner.run(*command).stdout
    assert len(list(owner.root.glob("*.bak"))) == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [(["--client", "assistant"], "cannot name a client"), (["--server", "-x"], "files, mail")],
)
def test_a_name_that_the_relay_would_refuse(flags, said, owner, user):
    assert said in owner.fails("connect", "cursor", "--yes", *flags)
    assert not user.exists()


def test_the_written_entry_starts_the_daemon_from_a_bare_environment(owner, user):
    owner.folder("notes")
    owner.json("connect", "cursor", "--yes")
    owner.api.post("grants", client="cursor", server="files")
    ondemand.stop(owner.home)
    entry = json.loads((user / ".cursor/mcp.json").read_text())["mcpServers"]["equerry"]
    # The environment may have another checkout installed than the one under test.
    env = entry["env"] | {"HOME": str(user), "PYTHONPATH": str(Path(tui.__file__).parents[1])}
    launch = StdioServerParameters(command=entry["command"], args=entry["args"], env=env, cwd="/")
    with connected(launch) as cursor:
        assert "files_read" in cursor.tools()


def test_a_terminal_is_offered_the_merge_and_the_passphrase(owner, user):
    terminal = Terminal()
    command = [*owner.command, "connect", "claude-code"]
    with subprocess.Popen(
        command, env=owner.env, start_new_session=True, **terminal.ends
    ) as process:
        terminal.after("Merge it", "y\n")
        terminal.after("passphrase now?", "y\n")
        terminal.after("New passphrase", "tell no program\n")
        terminal.after("Repeat", "tell no program\n")
        terminal.after("now need")
    assert (process.returncode, owner.api.get("status")["passphrase"]) == (0, True)
    again = owner.json("connect", "claude-code", "--yes", "--server", "all")
    assert (again["status"], again["path"]) == ("unchanged", str(user / ".claude.json"))
    assert "need your passphrase" in again["warnings"][0]


@pytest.mark.parametrize(
    ("host", "platform", "env", "path"),
    [
        ("claude-desktop", "linux", {}, "/u/.config/Claude/claude_desktop_config.json"),
        ("vscode", "darwin", {}, "/u/Library/Application Support/Code/User/mcp.json"),
        ("vscode", "linux", {"XDG_CONFIG_HOME": "/x"}, "/x/Code/User/mcp.json"),
        ("claude-code", "linux", {"CLAUDE_CONFIG_DIR": "~/work"}, "/u/work/.claude.json"),
        ("goose", "darwin", {}, "/u/.config/goose/config.yaml"),
        ("goose", "linux", {"GOOSE_PATH_ROOT": "/g"}, "/g/config/config.yaml"),
    ],
)
def test_where_a_host_keeps_its_config(host, platform, env, path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": "/u", **env})
    monkeypatch.setattr(sys, "platform", platform)
    assert hosts.default_path(host) == Path(path)


def test_the_launch_command_and_the_session_bus(tmp_path, monkeypatch):
    (python := tmp_path / "python").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setattr(os, "environ", {"DBUS_SESSION_BUS_ADDRESS": "unix:path=/tmp/dbus-today"})
    relay = ["mcp", "files", "--client", "c"]
    module = {"command": str(python), "args": ["-P", "-m", "tui", *relay]}
    assert hosts.launch_entry("files", "c") == module

    (script := tmp_path / "equerry").touch(0o755)
    os.environ["DBUS_SESSION_BUS_ADDRESS"] = "unix:path=/run/user/7/bus,guid=1f"
    env = {"DBUS_SESSION_BUS_ADDRESS": "unix:path=/run/user/7/bus"}
    assert hosts.launch_entry("files", "c") == {"command": str(script), "args": relay, "env": env}


@pytest.mark.parametrize(
    ("host", "old"),
    [
        ("cursor", ""),
        ("cursor", "{}"),
        ("cursor", OTHER),
        ("cursor", '{"mcpServers": {"a": {}}, "mcpServers": {"b": {}}, "n": 1.10, "é": "\\u00e9"}'),
        ("vscode", "// Nothing yet"),
        ("vscode", '{\n  "servers": {\n    // "old": {},\n  },\n  "inputs": [],\n}\n'),
        ("vscode", '/* { */ {\n "servers": {\n  "a": {"url": "http://a/*,}"} // "mine"\n }\n}'),
        ("vscode", '{"servers": {"a": {"args": ["\\\\",],} /* , */ ,}}'),
        ("goose", ""),
        ("goose", "# Nothing yet"),
        ("goose", "---\nGOOSE_MODE: auto # mine"),
        ("goose", "extensions:\nGOOSE_MODE: auto\n"),
        ("goose", "extensions: {a: {cmd: x},}\n"),
        ("goose", '{"extensions": {"a": {}}}'),
        ("goose", "extensions:\n  a:\n    args:\n    - '3.13'\n    envs: {}\n\n# Mode\nM: on\n"),
        ("goose", "e: &e {K: v}\nextensions:\n  a:\n    envs: *e # shared\n...\n"),
        ("goose", "extensions:\n  a:\n    description: |\n      # Kept\n\nM: 1\n"),
        ("goose", "extensions:\n  a:\n    timeout:\n"),
    ],
)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_merge_only_adds_to_what_was_saved(host, old, mark, newline, tmp_path):
    old = old.replace("\n", newline)
    path = saved(tmp_path, mark + old)
    merge = planned(path, host)
    assert merge.apply().read_bytes() == (mark + old).encode()
    new = path.read_bytes().decode()
    assert only_added_to(mark + old, new)
    assert new.startswith("\ufeff") == bool(mark)
    assert "\r" not in old or "\n" not in new.replace("\r\n", "")
    load = yaml.safe_load if host == "goose" else json_text.load
    before, section = load(old) or {}, hosts.HOSTS[host].section
    servers = (before.get(section) or {}) | {"equerry": merge.new}
    assert load(new.removeprefix(mark)) == before | {section: servers}
    assert not planned(path, host).needed


@pytest.mark.parametrize("indent", [None, 2, 4, "\t"])
def test_json_keeps_its_indent(indent, tmp_path):
    values = json.loads(OTHER)
    merge = planned(saved(tmp_path, json.dumps(values, indent=indent)))
    values["mcpServers"]["equerry"] = merge.new
    assert merge.text == json.dumps(values, indent=indent, ensure_ascii=False)


_KEYS = st.text('ab/*#,:"\\{} é', min_size=1, max_size=4)
_VALUES = st.recursive(
    st.none() | st.integers() | _KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=60)
@given(st.dictionaries(_KEYS, _VALUES, min_size=1, max_size=3), _KEYS, _VALUES, st.booleans())
def test_setting_a_value_changes_no_other(servers, name, value, flat):
    old = {"s": servers, "z": 1}
    texts = {
        json_text: json.dumps(old, indent=None if flat else 2),
        yaml_text: yaml.safe_dump(old, default_flow_style=flat),
    }
    for syntax, text in texts.items():
        for key in (name, *servers):
            new = syntax.put(text, ("s", key), value, "\n")
            assert syntax.load(new) == {"s": servers | {key: value}, "z": 1}


def test_an_earlier_entry_keeps_what_the_owner_added(tmp_path):
    old = (
        "extensions:\n    equerry:\n        cmd: /old # moved\n        timeout: 900\n"
        "        envs:\n            TZ: UTC\n            EQUERRY_HOME: /gone\n"
        "        available_tools: [files_read]\n    # Next\n    a: {}\n"
    )
    planned(path := saved(tmp_path, old), "goose").apply()
    entry = yaml.safe_load(new := path.read_text())["extensions"]["equerry"]
    kept = {"timeout": 900, "envs": {"TZ": "UTC"}, "available_tools": ["files_read"]}
    assert entry == hosts.HOSTS["goose"].entry("equerry", LAUNCH) | kept
    assert ("# moved" in new, "# Next\n    a: {}" in new, "\n            TZ" in new) == (True,) * 3


@pytest.mark.parametrize(
    ("host", "old", "said"),
    [
        ("cursor", '{\n"a": 1\n"b": 2}', "line 3"),
        ("cursor", "{,}", "line 1"),
        ("cursor", "{} /* open", "line 1"),
        ("cursor", "[]", "settings by name"),
        ("cursor", '{"mcpServers": []}', "servers by name"),
        ("cursor", "{}".encode("utf-16"), "Save it as UTF-8"),
        ("cursor", b"[" * 5000, "too deeply"),
        ("goose", "extensions:\n\ta: 1\n", "line 2"),
        ("goose", "a: \x00", "forbids"),
        ("goose", "extensions: &shared\n  a: {}\ncopy: *shared\n", "by hand"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_refused(host, old, said, tmp_path):
    with pytest.raises(EquerryError, match=said):
        planned(saved(tmp_path, old), host)


def test_a_host_that_takes_no_comments_gets_a_warning(tmp_path):
    path = saved(tmp_path, "{} // mine")
    assert "may refuse" in planned(path, "claude-desktop").warnings[0]
    assert not planned(path, "vscode").warnings


def test_links_modes_and_earlier_backups_survive(tmp_path):
    real, link = tmp_path / "dotfiles/mcp.json", tmp_path / "mcp.json"
    link.symlink_to(real)
    assert planned(link).apply() is None
    assert real.stat().st_mode & 0o777 == 0o600
    real.chmod(0o640)
    versions = {}
    for command in ("/a", "/b"):
        before = real.read_bytes()
        versions[planned(link, launch=LAUNCH | {"command": command}).apply()] = before
    assert {backup: backup.read_bytes() for backup in tmp_path.glob("*.bak")} == versions
    assert [backup.stat().st_mode & 0o777 for backup in versions] == [0o600, 0o600]
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert list(real.parent.iterdir()) == [real]


def test_a_file_that_is_locked_or_has_moved_on_is_left_alone(tmp_path):
    merge = planned(path := saved(tmp_path, "{}"))
    path.write_text(OTHER)
    with pytest.raises(EquerryError, match="changed meanwhile"):
        merge.apply()
    with pytest.raises(EquerryError, match="not UTF-8"):
        planned(path, launch=LAUNCH | {"command": "/\udcff"}).apply()
    path.chmod(0o444)
    with pytest.raises(EquerryError, match="read-only"):
        planned(path).apply()
    with pytest.raises(EquerryError, match="no file"):
        planned(tmp_path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], OTHER)


@pytest.mark.parametrize(
    "form", ['{"mcpServers": %s}', '{"servers": %s}', '{"mcp":{"servers":%s}}']
)
def test_reading_and_replacing_servers(form, tmp_path):
    old = form % '{\n"a": {"type": "http", "key": "hunter2"}, // A\n"b": {}, "note": "x",\n}'
    path = saved(tmp_path, "\ufeff" + old)
    assert hosts.servers_in(path) == {"a": {"type": "http", "key": "hunter2"}, "b": {}}
    assert "hunter2" in hosts.replace_servers(path, {"a": LAUNCH}).read_text()
    assert hosts.servers_in(path) == {"a": {"type": "stdio", **LAUNCH}, "b": {}}
    assert "// A" in path.read_text()
    with pytest.raises(EquerryError, match="no server c"):
        hosts.replace_servers(path, {"c": LAUNCH})
    with pytest.raises(EquerryError, match="no file"):
        hosts.servers_in(tmp_path / "missing")
