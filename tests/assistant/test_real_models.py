"""A real model, through the embedded engine and through a real Ollama. It is too small to be
right, so these tests ask only that its call is valid and passes the gate."""

import asyncio
import os
import shutil
import subprocess

import jsonschema
import psutil
import pytest

from assistant.config import ModelConfig
from assistant.models.embedded import Embedded, fetch, room
from capabilities.errors import EquerryError
from tests.support.owner import eventually, gone
from tests.support.servers import program, running
from tui.demo.servers import free_port

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"

MODELFILE = '''FROM {}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
'''


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    """The engine's threads spin while they wait for each other, which is slow on busy cores."""
    monkeypatch.setenv("RAYON_NUM_THREADS", "1")


@pytest.fixture(scope="module")
def weights():
    try:
        return fetch.download(TINY, lambda *_: None)
    except EquerryError as error:
        pytest.skip(error.message)


@pytest.fixture(scope="module")
def ollama(weights, tmp_path_factory):
    binary, home, port = program("ollama"), tmp_path_factory.mktemp("ollama"), free_port()
    env = {**os.environ, "HOME": str(home), "OLLAMA_MODELS": str(home / "models")}
    env |= {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    # Ollama refuses the links of a Hugging Face cache.
    shutil.copytree(weights, home / "weights")
    (home / "Modelfile").write_text(MODELFILE.format(home / "weights"))
    with running([binary, "serve"], port, env=env):
        create = [binary, "create", "tiny", "-f", home / "Modelfile"]
        subprocess.run(create, env=env, check=True, capture_output=True)
        yield f"http://127.0.0.1:{port}"


def makes_a_valid_call(owner, *flags):
    (owner.folder("notes") / "passport.md").write_text("My passport expires in June 2031.")
    owner.json("add", "model", "tiny", *flags)
    job = owner.json("ask", "When does my visa or passport expire?")
    assert job["status"] == "succeeded"
    events = owner.json("show", job["job"])["events"]
    called, result = (
        next(e for e in events if e["type"] == t) for t in ("tool_call", "tool_result")
    )
    schemas = {tool["name"]: tool["parameters"] for tool in owner.json("tools")}
    jsonschema.validate(called["arguments"], schemas[called["tool"]])
    assert result["status"] == "ok"


@pytest.mark.spawned
def test_the_embedded_model(owner, weights):
    makes_a_valid_call(owner, "--provider", "embedded", "--model", TINY)
    assert any("assistant.models.embedded.worker" in c for c in owner.kill_daemon())


@pytest.mark.parametrize(("provider", "path"), [("ollama", ""), ("openai", "/v1")])
def test_a_real_ollama(provider, path, owner, ollama):
    makes_a_valid_call(owner, "--provider", provider, "--model", "tiny", "--url", ollama + path)


def test_a_model_that_ollama_lacks(owner, ollama):
    said = owner.fails(
        "add", "model", "x", "--provider", "ollama", "--model", "no", "--url", ollama
    )
    assert "ollama pull no" in said


def test_a_model_that_will_not_fit_is_neither_downloaded_nor_loaded(weights, tmp_path, monkeypatch):
    import huggingface_hub

    monkeypatch.setattr(room, "free_memory", lambda: 200_000_000)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    with pytest.raises(EquerryError, match=r"needs 8\d\d\.\d MB .* not started.*Ollama.*key"):
        fetch.download(TINY, lambda *_: None)
    with pytest.raises(EquerryError, match="not started"):
        fetch.prepare(str(weights), tmp_path / "model", lambda *_: None)
    assert not (tmp_path / "model").exists()


def test_the_worker_keeps_below_its_ceiling_and_leaves_when_idle(weights, tmp_path, monkeypatch):
    def workers():
        return [p for p in psutil.Process().children() if "serve" in p.cmdline()[4:5]]

    async def use():
        model = Embedded(ModelConfig(provider="embedded", model=str(weights)), tmp_path, print)
        await model.probe()

        async def asked():
            hello = [{"role": "user", "content": "Hi"}]
            return (await model.complete(hello, {"enum": [7]}, 5, print)).text

        assert await asked() == "7"
        (first,) = workers()
        held = first.memory_info().rss
        # With no room for the next request, a new worker takes it.
        model._allowance = room.Allowance(held + 200_000_000, 1000)
        monkeypatch.setattr("assistant.models.embedded.model.IDLE_SECONDS", 0.1)
        assert (await asked(), gone(first)) == ("7", True)
        (second,) = workers()
        await asyncio.to_thread(eventually, lambda: gone(second))
        # And one that outgrows the forecast is stopped.
        monkeypatch.setattr(room.Allowance, "of", lambda *_: room.Allowance(held // 2, 1000))
        with pytest.raises(EquerryError, match="stopped at its ceiling"):
            await asked()
        await model.close()

    asyncio.run(use())
