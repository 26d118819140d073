"""What code does for a small model, shown with a scripted one that answers under the schema."""

import json

import jsonschema
import pytest

from tests.support import diaries, servers
from tests.support.scripted import Scripted


@pytest.fixture(scope="module")
def scene(resident, tmp_path_factory):
    folder = tmp_path_factory.mktemp("planner") / "dav"
    with Scripted("ollama") as model, servers.pymap() as post, diaries.radicale(folder) as diary:
        (resident.folder("notes") / "rent.md").write_text("The rent is 900 euros.")
        post.deliver(servers.message("Tickets", "Shall I book?"))
        post.add_to(resident)
        diary.add_to(resident)
        resident.add_model(model, "small", "--tools", "schema")
        yield resident, model, post


def says(**call):
    def reply(request):
        jsonschema.validate(call, request["format"])
        return json.dumps(call)

    return reply


def allows(request, **call):
    return jsonschema.Draft202012Validator(request["format"]).is_valid(call)


def test_dates_people_and_ids_can_only_be_copied(scene):
    owner, model, _ = scene
    model.play(says(tool="calendar_list", start="next Friday"))
    answer = owner.ask("Is Kim free next Friday?")["answer"]
    assert answer.startswith("Nothing is in the calendar for Friday")
    (request,) = model.requests
    mail = {"tool": "mail_send", "subject": "s", "body": "b"}
    assert allows(request, **mail, to=["Kim"])
    assert not allows(request, **mail, to=["kim@invented.test"])
    assert not allows(request, tool="calendar_list", start="2027-01-05")
    assert not allows(request, tool="mail_reply", id="m1", body="b")


def test_the_lesson_is_the_same_for_every_request(scene):
    owner, model, _ = scene
    model.play(says(tool="answer"), "Hello!", says(tool="files_list"))
    assert owner.ask("Good morning")["answer"] == "Hello!"
    assert "rent.md" in owner.ask("List my files today")["answer"]
    assert model.requests[0]["messages"][:-1] == model.requests[2]["messages"][:-1]


def test_a_search_that_finds_nothing_is_tried_elsewhere_and_the_source_is_named(scene):
    owner, model, _ = scene
    model.play(
        says(tool="mail_search", query="rent"), says(tool="files_search", query="rent"), "900."
    )
    answer = owner.ask("What is the rent?")["answer"]
    assert (answer.startswith("900."), answer.endswith("rent.md (line 1)")) == (True, True)
    assert not allows(model.requests[1], tool="mail_send", to=["rent"], subject="", body="")
    assert "The rent is 900 euros." in model.requests[2]["messages"][-1]["content"]


def test_a_chain_and_an_outcome_that_the_model_cannot_misreport(scene):
    owner, model, post = scene
    id = owner.read("mail_search", query="tickets")["hits"][0]["id"]
    model.play(
        says(tool="mail_search", query="tickets", then="mail_reply"),
        says(tool="mail_reply", id=id, body="Yes."),
        "I sent it!",
    )
    job = owner.ask("Reply to the tickets mail: yes")["job"]
    owner.json("reject", owner.waiting()["change"])
    assert "was rejected. Nothing was changed." in owner.job(job)["answer"]
    assert (len(model.requests), post.received) == (2, [])


def test_a_reason_gets_a_new_proposal_but_never_the_same_one(scene):
    owner, model, _ = scene
    send = {"tool": "mail_send", "to": ["Kim"], "subject": "Hi"}
    model.play(says(**send, body="Yo."), says(**send, body="Dear Kim."), says(**send, body="Yo."))
    job = owner.ask("Greet Kim")["job"]
    for _ in range(2):
        owner.json("reject", owner.waiting()["change"], "--reason", "More formal")
    assert [change["status"] for change in owner.job(job)["changes"]] == ["rejected"] * 2
    assert "More formal" in model.requests[1]["messages"][-1]["content"]


def test_a_rarer_tool_comes_in_after_the_lesson_when_the_request_names_it(scene):
    owner, model, post = scene
    post.deliver(servers.message("Raffle"))

    def archive(request):
        (call,) = request["format"]["anyOf"]
        return json.dumps(
            {"tool": "mail_archive", "ids": call["properties"]["ids"]["items"]["enum"]}
        )

    search = says(tool="mail_search", query="raffle", then="mail_archive")
    model.play(says(tool="answer"), "Hello!", search, archive)
    owner.ask("Good morning")
    owner.api.post("sync")
    assert owner.ask("Archive the raffle mail")["status"] == "waiting_human"
    usual, extended = (model.requests[n]["messages"][:-1] for n in (0, 2))
    assert (extended[: len(usual)], "mail_archive" in str(usual)) == (usual, False)
    owner.approve(owner.waiting()["change"])
    assert post.subjects("Archive") == ["Raffle"]


def test_an_event_is_found_and_then_moved_to_the_time_in_the_request(scene):
    owner, model, _ = scene
    owner.do("calendar_create", title="Pottery", start="2090-03-01 18:00")

    def move(request):
        (call,) = request["format"]["anyOf"]
        id, start = (call["properties"][name]["enum"] for name in ("id", "start"))
        return json.dumps({"tool": "calendar_update", "id": id[0], "start": " ".join(start)})

    model.play(says(tool="calendar_search", query="pottery", then="calendar_update"), move)
    owner.ask("Move pottery to 7pm")
    assert "1 March 2090, 19:00 to 20:00" in owner.approve(owner.waiting()["change"])["outcome"]
    for goal, offered in (("Which meeting is next?", True), ("Which meeting is today?", False)):
        model.play(says(tool="answer"), "Hello!")
        owner.ask(goal)
        assert allows(model.requests[0], tool="calendar_search", query="x") == offered


def test_a_small_window_with_native_calls_gets_rarer_tools_only_on_request(scene):
    owner, model, _ = scene
    offered = {}
    for context in (8192, 64_000):
        owner.add_model(model, "native", "--tools", "native", "--context", str(context))
        model.play("Done.")
        owner.ask("Forward it", model="native", lane="genius")
        offered[context] = {tool["function"]["name"] for tool in model.requests[0]["tools"]}
    assert {"mail_search", "mail_forward"} <= offered[8192]
    assert "mail_archive" in offered[64_000] - offered[8192]
