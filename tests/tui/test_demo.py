import subprocess
import threading
from types import SimpleNamespace

import psutil
import pytest

from capabilities.errors import EquerryError
from tests.support.owner import eventually, gone
from tests.support.scripted import Scripted, call, last_result
from tui.demo import choice
from tui.demo.servers import free_port

pytestmark = pytest.mark.spawned


@pytest.fixture
def ollama(monkeypatch):
    with Scripted("ollama") as ollama:
        monkeypatch.setenv("OLLAMA_HOST", ollama.url)
        yield ollama


@pytest.fixture
def stranger(ollama, owner):
    """Someone with an empty home, no keyring and no passphrase, but a running Ollama."""
    for name in [name for name in owner.env if name.startswith(("EQUERRY_", "XDG_"))]:
        del owner.env[name]
    for name in ("HOME", "TMPDIR"):
        owner.env[name] = str(owner.root / name)
        (owner.root / name).mkdir()
    return owner


def leftovers(stranger):
    return [path for name in ("HOME", "TMPDIR") for path in (stranger.root / name).iterdir()]


def test_a_job_in_the_made_up_week_leaves_nothing_behind(stranger, ollama):
    seen = []

    def then(reply):
        return lambda request: seen.append(last_result(request)) or reply

    ollama.play(
        call("calendar_list", start="tomorrow"),
        then(call("files_search", query="notice")),
        then(call("mail_search", query="boiler")),
        then(call("files_read", path="sign-permit-rules.pdf")),
        then(call("mail_send", to=["Kim"], subject="Drafts", body="On Monday.")),
        "It has gone.",
    )
    done = stranger.run("demo", "Do it all", stdin="y\n")
    assert done.returncode == 0, done.stderr
    assert "Lunch with Marco" in [event["title"] for event in seen[0]["events"]]
    assert "three months" in seen[1]["hits"][0]["snippet"]
    assert "80 cm" in seen[3]["text"]
    assert seen[2]["hits"][0]["subject"] == "Boiler service"
    assert "✓ Sent “Drafts” to kim@harbourbakery.example." in done.stdout
    assert leftovers(stranger) == []


def test_a_killed_demo_cleans_up_too(stranger, ollama):
    released = threading.Event()
    ollama.play(lambda _: released.wait(60) and "Late.")
    command = [*stranger.command, "demo"]
    with subprocess.Popen(command, env=stranger.env, stdout=subprocess.PIPE, text=True) as demo:
        eventually(lambda: ollama.requests)
        (lock,) = (stranger.root / "TMPDIR").glob("*/home/run/daemon.lock")
        tops = [psutil.Process(demo.pid), psutil.Process(int(lock.read_text()))]
        processes = [each for top in tops for each in (top, *top.children(recursive=True))]
        demo.kill()
        assert "Things to ask" in demo.stdout.read()
    eventually(lambda: all(map(gone, processes)))
    released.set()
    assert leftovers(stranger) == []


def installed(name, billions, size=1000, **more):
    return {"name": name, "size": size, "details": {"parameter_size": billions}, **more}


def test_the_largest_local_model_that_fits_is_chosen(ollama, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10_000))
    unsuitable = [
        installed("tiny", "135M"),
        installed("huge", "70B", size=9000),
        installed("hosted", "120B", remote_host="https://cloud.example.test"),
    ]
    ollama.installed = [*unsuitable, installed("small", "3B"), installed("medium", "8.0B")]
    assert choice.choose(None, None, None)["model"] == "medium"
    with pytest.raises(EquerryError, match="does not fit"):
        choice.choose("ollama", "huge", None)
    ollama.installed = unsuitable
    assert choice.choose(None, None, None)["provider"] == "embedded"


def test_a_cloud_model_is_used_only_when_chosen(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a key")
    assert choice.choose(None, None, None)["model"] == choice.EMBEDDED
    assert choice.choose("anthropic", "m", None)["provider"] == "anthropic"
