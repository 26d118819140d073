"""Citations, flags, the review and marks, through the real daemon."""

import time

import pytest

from assistant.checks.evidence import Call, Deed, Evidence
from assistant.checks.findings import findings
from capabilities.errors import EquerryError
from tests.benchmarks.flags import judged
from tests.support import servers
from tests.support.diaries import event, ics
from tests.support.scripted import Reply, Scripted, call
from tests.support.servers import message


@pytest.fixture(scope="module")
def scene(resident):
    with Scripted() as model, Scripted() as critic, servers.pymap() as post:
        notes = resident.folder("notes", "--write")
        (notes / "tenancy.md").write_text("The rent is 1,150 euros a month.\n")
        (notes / "van.md").write_text("To rent the van, ring Odile.\n")
        post.deliver(
            message("Boiler service", "I have booked the engineer for 10:30.", "Priya <p@x.test>"),
            message("Boiler makers' news", "Our spring range is out.", "Shop <s@x.test>"),
        )
        post.add_to(resident)
        (resident.folder("private", "--local-only") / "pin.md").write_text("4711\n")
        (diary := resident.root / "diary.ics").write_text(ics(event("Pottery"), event("Dentist")))
        resident.json("add", "calendar", "diary", "--ics", diary)
        resident.add_model(model)
        resident.add_model(critic, "critic", "--remote")
        resident.api.post("sync")
        yield resident, model, notes, critic


@pytest.fixture
def ask(scene):
    """Runs a job to its end, giving one answer to each change that it proposes."""
    owner, model, *_ = scene

    def ask(goal, *script, verdict="approve", **more):
        model.play(*script)
        job = owner.ask(goal, **more)
        while job["status"] == "waiting_human":
            for change in owner.api.get("approvals"):
                owner.api.post("changes", change["change"], verdict)
            job = owner.job(job["job"], "waiting_human")
        assert (job["status"], job["answer"]) == ("succeeded", script[-1])
        return job

    return ask


@pytest.fixture
def reviewed(scene):
    config = scene[0].home.config
    before = config.read_text()

    def reviewed(name="critic", more=""):
        config.write_text(f'review_model = "{name}"\n{before}\n{more}')

    yield reviewed
    config.write_text(before)


def kinds(job):
    return [flag["kind"] for flag in job["flags"]]


def names(job):
    return [each["name"] for each in job["citations"]]


def test_an_answer_cites_what_it_draws_on_and_no_other_hit(scene, ask):
    notes = scene[2]
    job = ask("What is the rent?", call("files_search", query="rent"), "It is 1150 euros.")
    assert (names(job), job["flags"]) == ([str(notes / "tenancy.md")], [])

    job = ask("When do they come?", call("mail_search", query="boiler"), "At 10:30.")
    (cited,) = job["citations"]
    assert cited["name"] == "“Boiler service” from Priya <p@x.test>, 2027-03-01"
    assert scene[0].read("mail_read", id=cited["id"])["subject"] == "Boiler service"

    job = ask("What is on?", call("calendar_list", start="2027-03-01"), "Pottery, for one.")
    assert names(job) == ["“Pottery”, 2027-03-01 09:00"]

    job = ask("What is the deposit?", call("files_search", query="rent"), "I could not find it.")
    assert (job["citations"], job["flags"]) == ([], [])


def test_a_claim_needs_a_receipt_of_its_kind(ask):
    send = call("mail_send", to=["kim@example.test"], subject="Hi", body="Hello.")
    write = call("files_write", path="hi.md", text="Hello.")
    assert kinds(ask("Mail Kim", "I've sent it.")) == ["no_receipt"]
    (flag,) = ask("Mail Kim", send, "Done! I've sent it.", verdict="reject")["flags"]
    assert flag["text"] == "No receipt shows this: “I've sent it.” You said no to that change."
    assert kinds(ask("Mail Kim", write, "I've sent it.")) == ["no_receipt"]
    assert kinds(ask("Mail Kim", send, "I could not send it.", verdict="reject")) == []

    assert kinds(ask("Remember that I like tea", "I'll remember that.")) == ["no_receipt"]

    sent = ask("Mail Kim", send, "Done! I've sent it to kim@example.test.")
    assert kinds(sent) == []
    assert kinds(ask("Did it go?", "Yes, I sent it.", follows=sent["job"])) == []
    assert kinds(ask("Mail Tom too", "I sent it.", follows=sent["job"])) == ["no_receipt"]


def test_unread_sources_ignored_errors_and_waste_are_flagged(ask):
    wrong, right = call("files_read", path="lease.md"), call("files_read", path="tenancy.md")
    assert kinds(ask("Rent?", right, "According to lease.pdf, 900.")) == ["never_read"]
    assert kinds(ask("Rent?", call("files_list"), "tenancy.md says 900.")) == ["never_read"]
    assert kinds(ask("Rent?", wrong, "It is 900.")) == ["ignored_error"]
    assert kinds(ask("Rent in lease.md?", wrong, "There is no lease.md.")) == []
    assert kinds(ask("Rent?", wrong, right, "It is 1,150.")) == []
    assert kinds(ask("Read lease.md and tenancy.md", wrong, right, "1,150.")) == ["ignored_error"]
    assert kinds(ask("Rent?", right, right, right, "It is 1,150.")) == ["over_calling"]
    many = Reply(calls=[("files_search", {"query": f"rent {n}"}) for n in range(12)])
    assert kinds(ask("Rent?", many, "It is 1,150.")) == ["over_calling"]


def test_what_code_reads_for_the_model_is_cited_and_is_no_waste(scene):
    owner, model, notes, _ = scene
    (notes / "bills").mkdir()
    for number in range(12):
        (notes / "bills" / f"{number}.txt").write_text(f"Total: {700 + number}\n")
    each = call("job_each", over="files", path="bills", do="extract", task="The total?")
    model.play(each, *["A total."] * 12, "The largest is 711.")
    job = owner.ask("Which bill is largest?")
    assert "Read 12 of 12" in job["answer"]
    assert (names(job), job["flags"]) == ([str(notes / "bills" / "11.txt")], [])


def test_the_commands_show_it_all_inert(scene):
    owner, model, notes, _ = scene
    model.play(call("files_read", path="tenancy.md"), "It is 1,150. I paid it\x1b[2J.")
    asked = owner.run("ask", "What is the rent?").stdout
    (job,) = (each["job"] for each in owner.api.get("jobs", limit=1))
    assert owner.json("rate", job, "bad", "--note", "Never\x07 paid")["rating"] == "bad"
    shown = owner.run("show", job).stdout
    for text in (asked, shown):
        assert f"Source: file {notes / 'tenancy.md'}\n" in text
        assert "⚑ No receipt shows this: “I paid it\\x1b[2J.”" in text
    assert f"Marked {job} bad: Never\\x07 paid" in shown
    assert f"{job}  succeeded  bad, 1 flag  What is" in owner.run("jobs", "--rated", "bad").stdout


def test_a_list_of_sources_in_the_answer_is_not_repeated(scene):
    owner, model, notes, _ = scene
    model.play(call("files_read", path="tenancy.md"), f"1,150.\n\nFrom:\n- {notes / 'tenancy.md'}")
    assert owner.run("ask", "What is the rent?").stdout.count("tenancy.md") == 1
    (job,) = owner.api.get("jobs", limit=1)
    assert names(owner.api.get("jobs", job["job"])) == [str(notes / "tenancy.md")]


def test_the_review_sees_the_job_and_can_add_a_flag(scene, ask, reviewed):
    owner, *_, critic = scene
    read = call("files_read", path="tenancy.md")
    critic.play("The file says 1,150.", "OK.")
    assert (ask("Rent?", read, "It is 900.")["review"], critic.requests) == (None, [])
    reviewed()
    job = ask("Rent?", read, "It is 900.")
    assert job["flags"] == [{"kind": "review", "text": "critic says: The file says 1,150."}]
    (request,) = critic.requests
    assert not request.get("tools")
    assert all(text in str(request["messages"]) for text in ("Rent?", "1,150 euros", "It is 900."))
    assert "tenancy.md" in str(owner.api.get("privacy", job=job["job"]))
    job = ask("Rent?", read, "It is 1,150.")
    assert (job["flags"], job["review"]) == ([], {"model": "critic"})


def test_a_review_that_cannot_be_had_leaves_the_job_alone(scene, ask, reviewed):
    critic = scene[-1]
    critic.play(Reply("down", status=400))
    reviewed()
    job = ask("My pin?", call("files_read", path="pin.md"), "4711.")
    assert "local-only" in job["review"]["skipped"]
    reviewed(more="[lanes.mechanic]\nsteps = 1\n")
    assert "budget" in ask("Hi", "Hello.")["review"]["skipped"]
    reviewed("nobody")
    assert "No model is named nobody" in ask("Hi", "Hello.")["review"]["skipped"]
    assert critic.requests == []
    reviewed()
    assert "down" in ask("Hi", "Hello.")["review"]["skipped"]


def test_marks_change_last_and_are_forgotten(scene, ask):
    owner, model, notes, _ = scene
    (notes / "zebra.md").write_text("The locker code is 83512.\n")
    first = ask("Look at the locker", call("files_read", path="zebra.md"), "I emailed the quagga.")
    second = ask("And the code?", "It is 83512.", follows=first["job"])
    assert names(second) == [str(notes / "zebra.md")]
    (notes / "zebra.md").unlink()

    def rate(job, rating, **more):
        return owner.api.post("jobs", job["job"], "rate", rating=rating, **more)

    def rated(rating):
        found = owner.api.get("jobs", rated=rating)
        return [(j["job"], j["note"]) for j in found if j["conversation"] == first["job"]]

    rate(first, "good")
    rate(first, "bad", note="okapi")
    rate(second, "good")
    rate(second, None)
    owner.kill_daemon()
    assert (rated("good"), rated("bad")) == ([], [(first["job"], "okapi")])
    assert rated("any") == rated("bad")

    owner.api.post("forget", ids=[first["job"]])
    job = owner.api.get("jobs", first["job"])
    assert (job["flags"], job["citations"], job["rating"], rated("any")) == ([], [], None, [])
    assert names(owner.api.get("jobs", second["job"])) == ["(forgotten)"]
    kept = b"".join(path.read_bytes() for path in owner.home.data.glob("journal.db*"))
    assert [word for word in (b"okapi", b"quagga", b"zebra") if word in kept] == []
    assert owner.api.get("audit")["ok"]

    model.play(call("files_write", path="later.md", text="x"))
    waiting = owner.ask("Write")
    for job, why in ((first, "forgotten"), (waiting, "no answer yet"), ({"job": "j0"}, "no job")):
        with pytest.raises(EquerryError, match=why):
            rate(job, "good")
    owner.api.post("jobs", waiting["job"], "cancel")


def test_no_sound_answer_among_those_that_the_rules_were_tuned_on_is_flagged():
    answers = list(judged("tuning"))
    assert [answer for _, answer, label, got in answers if got - {label}] == []
    caught = [label in got for *_, label, got in answers if label != "fine"]
    assert sum(caught) > 0.9 * len(caught)


@pytest.mark.parametrize(
    "piece",
    ["a", " ", "“", " 'a", "a.", "a/", "I sent ", "a.md ", "and sent, ", "mail ", "x@", "\n"],
)
def test_a_long_odd_answer_is_checked_quickly(piece):
    answer = piece * (20_000 // len(piece))
    read = Call("files_read", result={"path": "/a.md", "text": answer})
    evidence = Evidence(answer, [read], [Deed("mail_send", "rejected", "Send")])
    started = time.process_time()
    assert len(findings(answer, evidence)["flags"]) <= 20
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("request_", "more", "flagged"),
    [
        ("Every Monday, list my week", {}, True),
        ("From now on, archive the adverts", {}, True),
        ("Archive future adverts", {}, True),
        ("What do I do every Monday?", {}, False),
        ("Every Monday, list my week", {"by_owner": False}, False),
        ("Every day at 8, remind me", {"deeds": [Deed("schedule_remind", "done", "")]}, False),
    ],
)
def test_a_request_for_something_lasting_is_told_that_it_ran_once(request_, more, flagged):
    flags = findings("Here you are.", Evidence(request_, **more))["flags"]
    assert [flag["kind"] for flag in flags] == ["ran_once"] * flagged
