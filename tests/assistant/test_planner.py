"""What code does for a small model, shown with a scripted one that answers under the schema."""

import json
from itertools import takewhile

import jsonschema
import pytest

from assistant.models.planner import wording
from tests.support import diaries, servers
from tests.support.scripted import Scripted
from tui.eval import cases


@pytest.fixture(scope="module")
def scene(resident, tmp_path_factory):
    folder = tmp_path_factory.mktemp("planner") / "dav"
    with Scripted("ollama") as model, servers.pymap() as post, diaries.radicale(folder) as diary:
        (resident.folder("notes", "--write") / "rent.md").write_text("The rent is 900 euros.")
        post.deliver(servers.message("Tickets", "Shall I book?"))
        post.deliver(servers.message("Ferry", "The ferry sails from pier 7."))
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


def shared_start(requests):
    rows = zip(*(request["messages"] for request in requests), strict=False)
    return [row[0] for row in takewhile(lambda row: all(m == row[0] for m in row), rows)]


@pytest.fixture(scope="module")
def prompts(scene):
    """The first request to the model, for goals that bring in few rarer tools and many."""
    owner, model, _ = scene
    every_cue = (
        "Go through each of these: remember, forget, move, copy, archive, flag, mark, forward, "
        "draft, label, unsubscribe, cancel, accept the invitation, add a task, a free slot "
        "tomorrow, the thread, contacts, attachments, grep, python, a new folder, ask me, a.md"
    )
    goals = [case.ask for case in cases.read(cases.HALVES["tuning"])[::9]] + [every_cue] * 3
    requests, job = [], None
    for goal in goals:
        model.play(says(tool="answer"), "Hello! " * 100)
        job = owner.ask(goal, follows=job)["job"]
        requests.append(model.requests[0])
    return requests


def test_the_prefix_is_the_same_for_every_request_and_rarer_tools_follow_it(prompts):
    prefix = json.dumps(shared_start(prompts))
    for everyday in ("files_search", "files_write", "mail_send", "calendar_create"):
        assert f"{everyday}: " in prefix
        assert f'"tool\\": \\"{everyday}' in prefix
    for rarer in ("mail_archive", "memory_save", "job_each"):
        assert (rarer in prefix, rarer in json.dumps(prompts[-1]["format"])) == (False, True)


def test_no_prompt_has_more_than_1500_of_the_models_own_tokens(prompts):
    import tokenizers
    from huggingface_hub import hf_hub_download

    try:
        # The 1.7B model has the same tokenizer.
        file = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")
    except Exception as error:
        pytest.skip(f"The tokenizer cannot be downloaded: {error}")
    tokenizer = tokenizers.Tokenizer.from_file(file).compile()
    for request in prompts:
        turns = (
            f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in request["messages"]
        )
        assert 400 < len(tokenizer.encode("".join(turns) + "<|im_start|>assistant\n").ids) <= 1500


def test_the_examples_after_the_prefix_are_like_the_request(scene):
    owner, model, _ = scene
    for goal, tool in (("Swap x for y in z.md", "files_edit"), ("Tell Bo I am late", "mail_send")):
        model.play(says(tool="answer"), "Hello!")
        owner.ask(goal)
        assert json.loads(model.requests[0]["messages"][-2]["content"])["tool"] == tool


def test_code_searches_elsewhere_and_names_the_source(scene):
    owner, model, _ = scene
    model.play(says(tool="mail_search", query="rent"), "900.")
    answer = owner.ask("What is the rent?")["answer"]
    assert (answer.startswith("900."), answer.endswith("rent.md (line 1)")) == (True, True)
    assert not allows(model.requests[0], tool="mail_send", to=["rent"], subject="", body="")
    assert "The rent is 900 euros." in model.requests[1]["messages"][-1]["content"]
    model.play(says(tool="files_search", query="ferry pier"), "Pier 7.")
    assert "From:\n- “Ferry”" in owner.ask("Which pier does the ferry use?")["answer"]
    model.play(says(tool="files_search", query="zebra"))
    assert owner.ask("Where is my zebra?")["answer"] == "I did not find that."


def test_a_figure_that_the_passage_lacks_is_never_shown(scene):
    owner, model, _ = scene
    model.play(says(tool="files_search", query="rent"), "It is 950 euros.")
    answer = owner.ask("What is the rent?")["answer"]
    assert ("950 euros" in answer, "The rent is 900 euros." in answer) == (False, True)


def test_writing_in_a_file_replaces_it_only_if_the_request_says_so(scene):
    owner, model, _ = scene
    for goal, tool in (
        ("Write hi in rent.md", "files_append"),
        ("Overwrite rent.md", "files_write"),
    ):
        model.play(says(tool="files_write", path="rent.md", text="hi"))
        job = owner.ask(goal)
        owner.api.post("jobs", job["job"], "cancel")
        assert [change["tool"] for change in job["changes"]] == [tool]


@pytest.mark.parametrize(
    ("goal", "found"),
    [
        ("On Friday I swim at 6pm", ["Friday at 6pm"]),
        ("Breakfast Monday 9-10am", ["Monday 9am", "10am"]),
        ("Workshop tomorrow 11 to 1pm", ["tomorrow 11am", "1pm"]),
        ("Monday or Tuesday at 3pm", ["Monday", "Tuesday at 3pm"]),
    ],
)
def test_a_day_and_its_times_are_offered_whole(goal, found):
    assert wording.moments(goal) == found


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


@pytest.mark.parametrize(
    ("goal", "is_alarm"),
    [("Remind me to feed the cat at 5 pm", True), ("Remind me to buy ink by Monday", False)],
)
def test_a_reminder_for_a_time_of_day_cannot_become_a_to_do(scene, goal, is_alarm):
    owner, model, _ = scene
    model.play(says(tool="answer"), "Very well.")
    owner.ask(goal)
    offered = json.dumps(model.requests[-2]["format"])
    assert ("schedule_remind" in offered, "calendar_add_todo" in offered) == (True, not is_alarm)


def test_code_finds_the_target_of_a_rarer_tool(scene):
    owner, model, post = scene
    post.deliver(servers.message("Raffle"))

    def archive(request):
        (call,) = request["format"]["anyOf"]
        return json.dumps(
            {"tool": "mail_archive", "ids": call["properties"]["ids"]["items"]["enum"]}
        )

    model.play(says(tool="mail_archive", find="raffle"), archive)
    owner.api.post("sync")
    assert owner.ask("Archive the raffle mail")["status"] == "waiting_human"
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


@pytest.mark.parametrize(
    ("goal", "absent", "present"),
    [
        ("Write to ada@example.test about the van, for me to review", "mail_send", "mail_draft"),
        ("Reply to the ferry mail, but as a draft", "mail_reply", "mail_draft"),
        ("Ahead of the trip, collect my mail on the ferry", "mail_reply", "mail_search"),
        ("Tell ada@example.test that a draft is coming", "no tool", "mail_send"),
        ("List my mail on the ferry and save it in ferry.md", "no tool", "files_write"),
    ],
)
def test_what_a_request_rules_out_is_not_offered(scene, goal, absent, present):
    owner, model, _ = scene
    model.play(says(tool="mail_search", query="ferry"), "Very well.")
    owner.ask(goal)
    offered = json.dumps(model.requests[0]["format"])
    assert (f'"{absent}"' in offered, f'"{present}"' in offered) == (False, True)


def test_a_model_that_would_chat_is_asked_again_with_the_tool_that_was_cued(scene):
    owner, model, _ = scene
    model.play(says(tool="answer"), says(tool="mail_contacts", name="Noor"))
    # The name is an example's, and would have hidden everyone.
    assert "kim@example.test" in owner.ask("Bring up my contacts")["answer"]
    assert not allows(model.requests[1], tool="answer")


def test_a_part_of_a_file_is_picked_out_by_the_model(scene):
    owner, model, _ = scene
    model.play(says(tool="files_read", path="rent.md"), "1. 900 euros")
    assert owner.ask("Extract the amounts from rent.md")["answer"].startswith("1. 900 euros\n")
