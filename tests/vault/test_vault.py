import json
import stat
import subprocess
import threading
from contextlib import contextmanager

import keyring
import pytest
from jeepney import DBusAddress, new_method_call
from jeepney.io.blocking import open_dbus_connection
from keyring.backend import KeyringBackend
from keyring.backends import fail, null
from keyring.errors import KeyringLocked

from capabilities.errors import EquerryError
from capabilities.grants import Grant
from tests.support.desktop import BUS
from tests.support.owner import eventually
from tests.support.servers import program
from vault import Vault, keys, waiting

pytestmark = pytest.mark.spawned

GRANT = Grant(holder="assistant", server="mail", source="work")


class Memory(KeyringBackend):
    priority = 0

    def __init__(self):
        self.entries = {}

    def set_password(self, service, name, password):
        self.entries[service, name] = password

    def get_password(self, service, name):
        return self.entries.get((service, name))


class Locked(Memory):
    def set_password(self, *_):
        raise KeyringLocked


class Silent(Memory):
    def set_password(self, *_):
        threading.Event().wait(30)


class InTheClear(Memory):
    __module__ = "keyrings.alt.file"


@pytest.fixture
def use(monkeypatch):
    return lambda backend: monkeypatch.setattr(keyring, "get_keyring", lambda: backend)


@pytest.fixture
def passphrase(tmp_path):
    (tmp_path / "passphrase").write_text("correct horse\n")
    return tmp_path / "passphrase"


def test_one_key_in_the_keyring_opens_one_encrypted_file(tmp_path, use):
    use(backend := Memory())
    Vault.open(tmp_path / "vault").put("work", "hunter2", [GRANT])
    vault = Vault.open(tmp_path / "vault")
    assert (vault.secret("work"), vault.grants) == ("hunter2", (GRANT,))
    assert len(backend.entries) == 1
    stored = (tmp_path / "vault").read_bytes()
    assert b"hunter2" not in stored
    assert b"assistant" not in stored
    assert stat.S_IMODE((tmp_path / "vault").stat().st_mode) == 0o600
    vault.forget("work")
    assert Vault.open(tmp_path / "vault").grants == ()


@pytest.mark.parametrize(
    ("backend", "cause"),
    [
        (fail.Keyring, "no keyring"),
        (null.Keyring, "lost it"),
        (Locked, "is locked"),
        (Silent, "did not answer"),
        (InTheClear, "no keyring"),
    ],
)
def test_a_useless_keyring_offers_the_passphrase(backend, cause, tmp_path, use, monkeypatch):
    monkeypatch.setattr(keys, "KEYRING_SECONDS", 1)
    use(backend())
    with pytest.raises(EquerryError, match=f"{cause}.*EQUERRY_PASSPHRASE_FILE"):
        Vault.open(tmp_path / "vault")
    assert not list(tmp_path.iterdir())


def test_a_lost_key_leaves_the_file_alone(tmp_path, use):
    use(Memory())
    Vault.open(tmp_path / "vault").put("work", "hunter2")
    before = (tmp_path / "vault").read_bytes()
    use(Memory())
    with pytest.raises(EquerryError, match="no key for this vault"):
        Vault.open(tmp_path / "vault")
    assert (tmp_path / "vault").read_bytes() == before


def test_a_passphrase_however_its_file_was_saved(tmp_path, passphrase):
    Vault.open(tmp_path / "vault", passphrase).put("work", "hunter2")
    passphrase.write_bytes(b"\xef\xbb\xbfcorrect horse\r\n")
    assert Vault.open(tmp_path / "vault", passphrase).secret("work") == "hunter2"
    for text, said in (("wrong", "does not open"), ("\n", "is empty")):
        passphrase.write_text(text)
        with pytest.raises(EquerryError, match=said):
            Vault.open(tmp_path / "vault", passphrase)
    with pytest.raises(EquerryError, match="Set EQUERRY_PASSPHRASE_FILE"):
        Vault.open(tmp_path / "vault")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: b" " + data,
        lambda data: data.partition(b"\n")[0],
        lambda data: b"",
    ],
)
def test_any_damage_is_noticed(damage, tmp_path, passphrase):
    file = tmp_path / "vault"
    Vault.open(file, passphrase)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(EquerryError, match="is damaged"):
        Vault.open(file, passphrase)


@contextmanager
def started(command, env, stdin=b""):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, **quiet) as process:
        process.stdin.write(stdin)
        process.stdin.close()
        try:
            yield
        finally:
            process.terminate()


def test_a_real_secret_service_unlocked_then_locked(owner, tmp_path_factory):
    bus, service = program("dbus-daemon"), [program("gnome-keyring-daemon"), "--foreground"]
    desktop = tmp_path_factory.mktemp("bus")
    (desktop / "bus.conf").write_text(BUS.format(desktop / "bus"))
    env = owner.env
    for name in ("EQUERRY_PASSPHRASE_FILE", "PYTHON_KEYRING_BACKEND", "DISPLAY", "WAYLAND_DISPLAY"):
        env.pop(name, None)
    env |= dict.fromkeys(
        ("HOME", "XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(desktop)
    )
    env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={desktop / 'bus'}"

    def complaint():
        return owner.run("daemon", "start").stderr

    with started([bus, "--nofork", f"--config-file={desktop / 'bus.conf'}"], env):
        eventually((desktop / "bus").exists)
        assert "EQUERRY_PASSPHRASE_FILE" in complaint()
        with started([*service, "--components=secrets", "--unlock"], env, b"login"):
            eventually(lambda: not complaint())
            notes = owner.folder("notes")
            owner.json("daemon", "stop")
            assert (
                owner.json("call", "files_list", json.dumps({"path": str(notes)}))["status"] == "ok"
            )
            assert "unlocked by the keyring" in owner.run("doctor").stdout
            owner.json("daemon", "stop")
        sealed = (owner.home.data / "vault").read_bytes()
        with started([*service, "--components=secrets"], env):
            assert "Equerry is waiting" in eventually(
                lambda: "is locked" in (c := complaint()) and c
            )
            status = owner.json("daemon", "status")
            assert (status["running"], status["waiting"]) == (False, True)
            assert "The keyring is locked" in owner.home.log.read_text()
            unlock(env["DBUS_SESSION_BUS_ADDRESS"], b"login")
            assert owner.api.get("status")["pid"] == status["pid"]
        assert (owner.home.data / "vault").read_bytes() == sealed


def unlock(address, password):
    """As GNOME's own prompt does it."""
    with open_dbus_connection(address) as bus:
        secrets = DBusAddress("/org/freedesktop/secrets", "org.freedesktop.secrets")

        def call(interface, *method):
            return bus.send_and_get_reply(
                new_method_call(secrets.with_interface(interface), *method)
            )

        session = call("org.freedesktop.Secret.Service", "OpenSession", "sv", ("plain", ("s", "")))
        secret = (session.body[1], b"", password, "text/plain")
        call(
            "org.gnome.keyring.InternalUnsupportedGuiltRiddenInterface",
            *("UnlockWithMasterPassword", "o(oayays)"),
            ("/org/freedesktop/secrets/collection/login", secret),
        )


class Refusing(Memory):
    """Each request stands for a prompt that the owner dismisses."""

    prompts = 0

    def get_password(self, *entry):
        self.prompts += 1
        if self.prompts < 4:
            raise KeyringLocked
        return super().get_password(*entry)


def test_a_keyring_is_asked_again_only_when_it_opens_or_the_owner_says_so(
    tmp_path, use, monkeypatch
):
    use(backend := Refusing())
    backend.set_password(keys.SERVICE, "entry", "a2V5")
    # An open keychain that refuses is macOS asking whether this Python may have the key.
    states = iter(["locked"] * 20 + ["open"] * 20 + ["locked"] * 20)
    seen, prompts = [], {}
    monkeypatch.setattr(waiting, "glance", lambda: seen.append(next(states, "open")) or seen[-1])

    def tell(error, asking, looks):
        if not asking:
            prompts[len(seen)] = backend.prompts
            wait.look(prompt=len(seen) == 50)

    wait = waiting.Wait("entry", tmp_path / "vault", tell, even_for_none=False)
    assert wait.key() == b"key"
    assert [prompts[looked] for looked in (20, 40, 60)] == [1, 2, 3]
