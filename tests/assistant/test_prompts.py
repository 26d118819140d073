"""What a model is shown of its tools, its persona and the owner's skills."""

import json
import os
import shutil
from types import SimpleNamespace

import pytest

from capabilities.errors import EquerryError
from tests.support import diaries, servers
from tests.support.scripted import Reply, Scripted, call, last_result

CLERK = """\ufeff---
description: Answers from the notes
voice: Dry, and in German
tools: [files_search, files_re*, calendar, mail_serch]
checklist:
  - Dates: give the weekday
---
Prefer the newest note.
""".replace("\n", "\r\n")

EXPENSES = """---
name: expense-claims
description: Writes claims for travel expenses. Use when: a receipt is to be reimbursed.
allowed-tools: mail_send shell_run
---
Total the receipts by day. Send claims to claims@firm.test.
"""


@pytest.fixture(scope="module")
def world(resident, tmp_path_factory):
    dav = tmp_path_factory.mktemp("prompts") / "dav"
    with Scripted() as model, servers.pymap() as post, diaries.radicale(dav) as diary:
        notes = resident.folder("notes", "--write", "--shell")
        (notes / "rent.md").write_text("The rent is 900.")
        post.add_to(resident)
        diary.add_to(resident)
        given = {"provider": "openai", "model": "m", "url": f"{model.url}/v1"}
        for name, more in {
            "small": {},
            "large": {"context": 64_000},
            "far": {"remote": True},
            "led": {"tools": "schema"},
        }.items():
            resident.api.post("models", name=name, model=given | more)
        yield SimpleNamespace(owner=resident, model=model, notes=notes)


@pytest.fixture
def write(world):
    """Writes a file beside the config, for one test."""
    home, config = world.owner.home.config.parent, world.owner.home.config.read_text()

    def write(name, text):
        (path := home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    yield write
    world.owner.home.config.write_text(config)
    for folder in ("personas", "skills"):
        shutil.rmtree(home / folder, ignore_errors=True)


def asked(world, goal, *script, **more):
    """The job, and the requests that it made."""
    world.model.play(*script, "Done.")
    return world.owner.ask(goal, **more), list(world.model.requests)


def names(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def rendered(request):
    """As a chat template lays a request out: the system text, the tools, and then the rest."""
    system, *rest = request["messages"]
    return "\n".join(
        [system["content"], *map(json.dumps, request["tools"]), *map(json.dumps, rest)]
    )


def results(request):
    return [json.loads(m["content"]) for m in request["messages"] if m["role"] == "tool"]


def test_a_small_models_fixed_prompt_is_within_1500_tokens(world):
    import huggingface_hub
    import tokenizers

    try:
        file = huggingface_hub.hf_hub_download(
            "HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"
        )
    except OSError as error:
        pytest.skip(f"the tokenizer could not be downloaded: {error}")
    tokenizer = tokenizers.Tokenizer.from_file(file).compile()
    for lane in ("genius", "mechanic"):
        _, (request,) = asked(world, "Hello", lane=lane)
        assert {"files_search", "mail_send", "calendar_create", "shell_run"} < {*names(request)}
    tokens = len(tokenizer.encode(rendered(request)).ids)
    print(f"{tokens} tokens, {len(request['tools'])} tools")
    assert 1000 < tokens <= 1500
    assert "I don't know" in request["messages"][0]["content"]


def test_the_prefix_is_the_same_whatever_follows_it(world, write):
    _, (plain,) = asked(world, "Hello")
    prefix = rendered(plain).rpartition("\n")[0]
    write("skills/expense-claims/SKILL.md", EXPENSES)
    write("personas/warm.md", "Be warm.")
    steps = call("job_tools", query="free slot"), call("files_read", path="rent.md")
    job, requests = asked(world, "Forward my expense claims", *steps, persona="warm")
    requests += asked(world, "And archive it", follows=job["job"])[1]
    requests += asked(world, "Hello", lane="genius")[1]
    assert len(requests) == 5
    assert all(rendered(request).startswith(prefix) for request in requests)
    rarer = [names(request)[len(plain["tools"]) :] for request in requests]
    assert rarer[0] == ["job_skill", "mail_forward"]
    assert rarer[1][:3] == [*rarer[0], "calendar_free"]
    assert rarer[3] == [*rarer[1], "mail_archive"]
    assert "job_plan" in rarer[4]
    # Within a job, a step only adds to the end.
    assert rendered(requests[2]).startswith(rendered(requests[1]))


def test_the_mechanic_lane_has_a_short_list_and_the_genius_lane_has_all(world):
    granted = {tool["name"] for tool in world.owner.api.get("tools")}
    _, (genius,) = asked(world, "Hello", model="large", lane="genius")
    assert granted < {*names(genius)}
    steps = call("job_tools", query="xylophone"), call("job_tools", query="mail_folders")
    _, (first, lost, found, _) = asked(world, "Hello", *steps, call("mail_senders"), model="large")
    assert len(granted & {*names(first)}) < len(granted) / 2
    assert "memory" in json.dumps(first["tools"][names(first).index("job_tools")])
    assert granted < {*last_result(lost)["names"]}
    assert names(found) == [*names(first), "mail_folders"]
    # One that is granted runs, listed or not.
    assert "senders" in last_result(world.model.requests[-1])


def test_a_persona_speaks_to_every_kind_of_model(world, write):
    write("personas/clerk.md", CLERK)
    said = "Dry, and in German", "Prefer the newest note.", "- Dates: give the weekday"
    for model, place in (("large", 0), ("small", 1)):
        _, (request,) = asked(world, "Hello", persona="clerk", model=model)
        assert all(text in request["messages"][place]["content"] for text in said)
    _, requests = asked(world, "Hello", '{"tool": "answer"}', persona="clerk", model="led")
    assert "files_search" in json.dumps(requests[0])
    assert "mail_send" not in json.dumps(requests[0])


def test_a_personas_tools_narrow_every_way_of_calling(world, write):
    write("personas/clerk.md", CLERK)
    writing = "files_write", {"path": "new.md", "text": "x"}
    calls = [
        writing,
        ("job_each", {"over": "mail", "do": "summarise", "task": "What?"}),
        ("job_tools", {"query": "mail_send"}),
        ("files_read", {"path": "rent.md"}),
    ]
    job, (first, second) = asked(world, "Send it", Reply(calls=calls), persona="clerk")
    assert {name[:8] for name in names(first) if name[:4] != "job_"} == {
        *("files_se", "files_re", "calendar")
    }
    wrote, each, found, read = results(second)
    assert (wrote["error"]["code"], each["error"]["code"]) == ("denied", "denied")
    assert "mail_send" not in json.dumps(found)
    assert read["text"] == "The rent is 900."
    # It holds for a follow-up, and in a sub-job.
    steps = call("job_delegate", goal="Write"), Reply(calls=[writing]), "I cannot."
    job, requests = asked(world, "Go on", *steps, follows=job["job"], lane="genius", model="large")
    assert (job["status"], last_result(requests[2])["error"]["code"]) == ("succeeded", "denied")
    assert world.owner.api.get("approvals") == []


def test_a_persona_that_goes_missing_stops_its_job(world, write):
    path = write("personas/clerk.md", CLERK)

    def vanish(_):
        path.unlink()
        return call("files_write", path="new.md", text="x")

    job, _ = asked(world, "Write", vanish, persona="clerk")
    assert (job["status"], "No persona is named" in job["answer"]) == ("failed", True)
    assert world.owner.api.get("approvals") == []


def test_the_default_persona_and_the_list(world, write):
    owner = world.owner
    write("personas/clerk.md", CLERK)
    write("personas/odd.md", "---\ntool: mail\n---\n")
    write("config.toml", 'default_persona = "clerk"\n' + owner.home.config.read_text())
    assert "German" in json.dumps(asked(world, "Hello")[1])
    assert "German" not in json.dumps(asked(world, "Hello", persona="none")[1])
    clerk, odd = owner.api.get("personas")
    assert (clerk["default"], clerk["unmatched"]) == (True, ["mail_serch"])
    assert {"files_read", "calendar_list"} < {*clerk["tools"]}
    assert "tool: no such name" in odd["problem"]
    shown = owner.run("personas").stdout
    assert "clerk (the default)" in shown
    assert "No granted tool matches mail_serch" in shown


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("absent", "Hello", r"Use bad, or write .*personas/absent\.md"),
        ("../config", "Hello", "No persona is named"),
        ("bad", "---\ntools: [mail\n---\n", "not valid YAML at line"),
        ("bad", "---\ntools: mail\n", "no closing line"),
        ("bad", "---\ntools: ['mail (all)']\n---\n", "like mail_search"),
        ("bad", "", "says nothing"),
        ("bad", "word " * 2000, "over 8,000 characters"),
        ("bad", bytes(range(256)) * 4, "not text"),
    ],
    ids=range(8),
)
def test_a_missing_or_broken_persona_is_refused_at_once(world, write, name, text, cause):
    write("personas/bad.md", text)
    before = world.owner.api.get("jobs")
    with pytest.raises(EquerryError, match=cause):
        world.owner.api.post("jobs", goal="Hello", persona=name)
    assert world.owner.api.get("jobs") == before


def test_a_skill_is_loaded_when_needed_and_only_from_its_folder(world, write):
    folder = write("skills/expense-claims/SKILL.md", EXPENSES).parent
    write("skills/expense-claims/references/rates.md", "A night is 80.")
    write("skills/expense-claims/.env", "TOKEN=1")
    (folder / "out.md").symlink_to(world.notes / "rent.md")
    os.mkfifo(folder / "pipe")
    outside = ["../../config.toml", str(world.notes / "rent.md"), "out.md", ".env", "pipe", "\0"]
    files = ["", "references/rates.md", *outside]
    loads = Reply(calls=[("job_skill", {"name": "expense-claims", "file": f}) for f in files])
    _, (first, second) = asked(world, "Do my expense claims", loads, model="large")
    assert "expense-claims: Writes claims" in first["messages"][0]["content"]
    assert "Total the receipts" not in json.dumps(first)
    main, rates, *refused = results(second)
    assert main["instructions"].startswith("Total the receipts")
    assert (main["files"], rates["text"]) == (["references/rates.md"], "A night is 80.")
    assert [each["error"]["code"] for each in refused] == ["not_found"] * len(outside)


def test_code_loads_a_skill_for_a_small_model_whose_request_matches(world, write):
    write("skills/expense-claims/SKILL.md", EXPENSES)
    for goal, loaded in (
        ("Get my travel receipts reimbursed", True),
        ("Do my expense claim", True),
        ("When do I travel?", False),
    ):
        job, (request,) = asked(world, goal)
        assert "expense-claims: Writes" in request["messages"][1]["content"]
        assert ("Total the receipts" in json.dumps(request)) == loaded
        assert ("skill_loaded" in [event["type"] for event in job["events"]]) == loaded


def test_a_skill_grants_nothing_and_is_not_the_owners_typing(world, write):
    write("skills/expense-claims/SKILL.md", EXPENSES)
    write("personas/clerk.md", CLERK)
    load = call("job_skill", name="expense-claims")
    send = call("mail_send", to=["claims@firm.test"], subject="Claim", body="80")
    job, _ = asked(world, "Do my expense claims", load, send)
    change = world.owner.waiting()
    world.owner.api.post("jobs", job["job"], "cancel")
    assert [origin["kind"] for origin in change["origins"]] == ["model"]
    assert "claims@firm.test" in " ".join(change["warnings"])
    _, requests = asked(world, "Do my expense claims", load, send, persona="clerk")
    assert last_result(requests[-1])["error"]["code"] == "denied"


def test_broken_skills_are_named_and_many_stay_within_their_share(world, write):
    write("skills/Loud/SKILL.md", "---\nname: Loud\ndescription: x\n---\n")
    write("skills/other/SKILL.md", EXPENSES)
    write("skills/empty/notes.md", "").parent.with_name("loop").symlink_to("loop")
    write("skills/mute/SKILL.md", "---\nname: mute\n---\n")
    for n in range(60):
        write(f"skills/s{n}/SKILL.md", f"---\nname: s{n}\ndescription: {'long ' * 200}\n---\nGo.")
    broken = {s["skill"]: s["problem"] for s in world.owner.api.get("skills") if s["problem"]}
    assert sorted(broken) == ["Loud", "empty", "loop", "mute", "other"]
    assert "Not used: its front matter must have `name: other`" in world.owner.run("skills").stdout
    _, (first, second) = asked(world, "Hello", call("job_skill"))
    assert len(first["messages"][1]["content"]) < 1600
    assert "more." in first["messages"][1]["content"]
    assert last_result(second)["skills"][0].startswith("s0: long")


def test_what_lies_in_a_local_only_folder_stays_there(world, write):
    owner, home = world.owner, write("skills/.keep", "").parents[1]
    (private := owner.root / "private/expense-claims").mkdir(parents=True)
    (private / "SKILL.md").write_text(EXPENSES)
    (private / "clerk.md").write_text(CLERK)
    (home / "skills/expense-claims").symlink_to(private)
    write("personas/.keep", "").with_name("clerk.md").symlink_to(private / "clerk.md")
    source = {"kind": "folder", "local_only": True}
    owner.api.post("sources", name=str(private.parent), source=source)
    _, requests = asked(world, "Hello", call("job_skill", name="expense-claims"), model="far")
    assert "receipt" not in json.dumps(requests)
    local, _ = asked(world, "Do my expense claims")
    listed, _ = asked(world, "Hello", call("job_skill"))
    for how in ({"persona": "clerk"}, {"follows": local["job"]}, {"follows": listed["job"]}):
        job, requests = asked(world, "Hello", model="far", **how)
        assert (job["status"], "local-only" in job["answer"], requests) == ("failed", True, [])
    owner.api.post("remove", names=[str(private.parent)])


def test_no_grant_reaches_the_personas_or_the_skills(world, write):
    paths = write("personas/clerk.md", CLERK), write("skills/a/SKILL.md", EXPENSES)
    home = str(paths[0].parents[1])
    world.owner.api.post("sources", name=home, source={"kind": "folder"}, write=True)
    for path in paths:
        assert world.owner.refused("files_write", path=str(path), text="x")["code"] == "denied"
    world.owner.api.post("remove", names=[home])
