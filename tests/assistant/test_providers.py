"""Each provider's real client, against a fake of its API."""

import json

import pytest

from assistant.config import ModelConfig
from tests.support.scripted import Reply, Scripted, call


@pytest.fixture(scope="module")
def notes(resident):
    names = ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_AUTH_TOKEN", "OLLAMA_API_KEY")
    resident.env |= dict.fromkeys(names, "from-the-environment")
    folder = resident.folder("notes", "--write")
    (folder / "rent.md").write_text("The rent is 900 euros.")
    return folder


@pytest.fixture
def connect(resident, notes, request):
    def connect(provider, *flags, **settings):
        model = Scripted(provider)
        request.addfinalizer(model.__exit__)
        vars(model).update(settings)
        resident.json("add", "model", "m", *model.flags, *flags, stdin=model.key or "")
        return model

    return connect


each_provider = pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama"])


@each_provider
def test_a_call_its_result_and_the_answer(provider, resident, connect):
    model = connect(provider, "--key-stdin", "--context", 64_000, key="sk-right")
    model.play(Reply("Looking.", [("files_read", {"path": "rent.md"})] * 2), "It is 900.")
    job = resident.ask("What is the rent?")
    assert job["answer"] == "It is 900."
    assert json.dumps(model.requests[1]).count("The rent is 900 euros.") == 2
    turns = [event for event in job["events"] if event["type"] == "model_turn"]
    assert [(turn["tokens_in"], turn["tokens_out"]) for turn in turns] == [(100, 10)] * 2
    tools = json.dumps(model.requests[0]["tools"])
    assert ("start_line" in tools, "anyOf" in tools, "x-copies" in tools) == (True, False, False)
    assert "sk-right" in str(model.headers[0])
    assert "sk-right" not in json.dumps(job) + resident.home.config.read_text()


@each_provider
def test_a_call_that_was_cut_off_never_runs(provider, resident, connect):
    model = connect(provider)
    write = [("files_write", {"path": "cut.md", "text": "half"})]
    model.play(Reply(calls=write, end="length"), Reply(calls=write, end="dropped"))
    job = resident.ask("Write")
    assert "cut off" in json.dumps(model.requests[1])
    assert (job["status"], job["changes"]) == ("failed", [])
    assert "from-the-environment" not in str(model.headers)


@each_provider
@pytest.mark.parametrize(
    ("status", "said"),
    [(401, "--key-stdin"), (404, "has no model"), (429, "Wait"), (529, "Try again")],
)
def test_refusals_name_a_next_step(provider, status, said, resident, connect):
    connect(provider).play(*[Reply("no", status=status)] * 4)
    job = resident.ask("Hello")
    assert said in job["error"]["message"]
    assert job["status"] == ("waiting_human" if status > 404 else "failed")
    if job["waits"]:
        resident.api.post("jobs", job["job"], "cancel")


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_wrong_key_is_noticed_when_adding(provider, resident):
    with Scripted(provider) as model:
        model.key = "sk-right"
        said = resident.fails("add", "model", "x", *model.flags, "--key-stdin", stdin="sk-wrong")
    assert "refused the key" in said


@each_provider
def test_a_key_quoted_in_an_error_is_not_kept(provider, resident, connect):
    connect(provider, "--key-stdin", key="sk-right").play(Reply("bad sk-right", status=400))
    assert "bad [key]" in resident.ask("Hello")["answer"]


def test_half_a_character_does_not_fail_a_job(resident, connect):
    connect("openai").play("smile \ud83d")
    assert resident.ask("Hello")["answer"] == "smile \ufffd"


def test_signed_thinking_goes_back_to_anthropic(resident, connect):
    model = connect("anthropic")
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "sig"}
    model.play(Reply(calls=[("files_read", {"path": "nowhere"})], extra=thought), "No.")
    resident.ask("Read")
    _, said, result = model.requests[1]["messages"]
    assert said["content"][0] == thought
    assert result["content"][0]["tool_use_id"] == said["content"][1]["id"]
    assert result["content"][0]["is_error"]


def test_a_signed_call_goes_back_to_gemini(resident, connect):
    model = connect("openai")
    signed = {"extra_content": {"google": {"thought_signature": "sig"}}}
    model.play(Reply(calls=[("files_list", {})], extra=signed), "One.")
    resident.ask("List")
    assert signed.items() <= model.requests[1]["messages"][2]["tool_calls"][0].items()


def test_ollama_without_tools_answers_under_a_schema(resident, connect):
    model = connect("ollama", capabilities=["completion"])
    model.play('{"tool": "files_search", "query": "rent"}', "900 euros.")
    assert resident.ask("What is the rent?")["answer"].startswith("900 euros.")
    first = model.requests[0]
    assert (first["options"]["num_ctx"], first.get("tools") or None) == (8192, None)
    assert "files_search" in json.dumps(first["format"])


def test_an_openai_server_that_refuses_tools_gets_a_schema(resident, connect):
    model = connect("openai")
    model.play(Reply("m does not support tools", status=400), '{"tool": "files_list"}')
    assert "rent.md" in resident.ask("List my files")["answer"]
    assert model.requests[1]["response_format"]["type"] == "json_schema"


def test_an_ollama_model_hosted_elsewhere_must_be_called_remote(resident):
    with Scripted("ollama") as model:
        model.installed[0]["remote_host"] = "https://cloud.example.test"
        assert "--remote" in resident.fails("add", "model", "x", *model.flags)
        assert resident.json("add", "model", "x", *model.flags, "--remote")["remote"]
        assert resident.json("add", "model", "x", *model.flags)["remote"]
    assert ModelConfig(provider="openai", model="big:1b-cloud", url=model.url).is_remote


def test_a_lane_has_its_own_model(resident, connect):
    connect("openai").play("Small.")
    with Scripted() as large:
        resident.add_model(large, "large", "--lane", "genius")
        large.play(call("files_list"), "Large.")
        assert resident.json("ask", "Hi", "--lane", "genius")["answer"] == "Large."
        assert resident.json("ask", "Hi")["answer"] == "Small."
    resident.json("remove", "large")
    assert "large" not in resident.home.config.read_text()


@pytest.mark.parametrize(
    ("provider", "url", "remote"),
    [
        ("ollama", None, False),
        ("embedded", None, False),
        ("openai", "http://[::1]:8000/v1", False),
        ("openai", "http://localhost.example.test/v1", True),
        ("ollama", "http://gpu-box.example.test:11434", True),
        ("anthropic", None, True),
    ],
)
def test_a_url_off_this_machine_is_remote(provider, url, remote):
    assert ModelConfig(provider=provider, model="m", url=url).is_remote is remote
