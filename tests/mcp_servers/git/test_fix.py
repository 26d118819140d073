"""`equerry fix`, with a real repo, a bare remote, a failing test and a fake GitHub."""

import pytest

from tests.support.github import FIX, TOKEN, git, new_file
from tests.support.scripted import Scripted, call, last_result

PLAN = call("git_plan", analysis="The slice drops a price.", plan=["Sum them all", "Test"])
PATCH, CHECK = call("git_patch", patch=FIX), call("git_check")
OPEN = call("git_pull_request", title="Count the first price", body="The slice dropped it.")


@pytest.fixture(scope="module")
def model(resident):
    with Scripted() as model:
        resident.add_model(model, "coder", "--context", 100_000)
        yield model


def results(job):
    return [event for event in job["events"] if event["type"] == "tool_result"]


def errors(job):
    return [each["error"]["message"] for each in results(job) if "error" in each]


def fix(owner, **more):
    started = owner.api.post("fixes", repos=["shop"], text="7", **more)
    return owner.job(started["job"], "waiting_human")


def state_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_from_an_issue_to_a_pull_request_in_one_review(resident, model, github):
    (github.checkout / "shop.py").write_text("# the owner is in the middle of something\n")
    git(github.checkout, "commit", "-am", "Not pushed")
    (github.checkout / "notes.txt").write_text("untracked")
    before, main = state_of(github.checkout), github.branches()["main"]
    reading = [call("git_issue", number=7), call("git_search", query="def total")]
    reading += [call("git_read", path="shop.py"), CHECK]
    commit = call("git_commit", message="Sum every price")
    model.play(*reading, PLAN, PATCH, commit, CHECK, OPEN, "I opened the pull request.")

    job = resident.json("fix", github.checkout, "https://github.example/kim/shop/issues/7")
    assert job["status"] == "waiting_human"
    review = resident.waiting()
    for part in ("Count the first price", "Fixes #7", "Test: passed", "Ran 1 test", "Lint: passed"):
        assert part in review["preview"]
    assert "-    return sum(prices[1:])\n+    return sum(prices)" in review["preview"]
    assert (review["warnings"], github.branches(), github.pulls) == ([], {"main": main}, {})

    resident.json("approve", review["change"], "--yes")
    job = resident.job(job["job"])
    assert (job["status"], job["flags"], errors(job)) == ("succeeded", [], [])
    assert "AssertionError: 2 != 3" in results(job)[3]["result"]["output"]
    (pull,) = github.pulls.values()
    branch = pull["head"]["ref"]
    assert (pull["base"]["ref"], pull["draft"], branch[:16]) == ("main", False, "equerry/issue-7-")
    assert pull["body"] == "The slice dropped it.\n\nFixes #7"
    assert git(github.bare, "log", "--format=%s", branch) == "Sum every price\nAdd up prices"
    assert git(github.bare, "show", f"{branch}:shop.py").endswith("sum(prices)")
    assert (github.branches()["main"], state_of(github.checkout)) == (main, before)
    assert TOKEN not in str(model.requests)

    record = job["fix"]
    assert (record["files"], record["added"], record["removed"]) == (1, 1, 1)
    assert record["checks"] == {"test": "passed", "lint": "passed"}
    assert (record["analysis"], record["plan"][0]) == ("The slice drops a price.", "Sum them all")
    assert (record["pull_request"], record["commit"]) == (pull["html_url"], pull["head"]["sha"])
    assert 0 < record["seconds_to_review"] < record["seconds_to_pull_request"]
    assert "(1 file, +1 -1)" in resident.run("show", job["job"]).stdout

    assert resident.json("undo", review["change"], "--yes")["status"] == "undone"
    assert (pull["state"], github.branches()) == ("closed", {"main": main})


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([PATCH], "test has not run on this commit"),
        ([PATCH, call("git_check", run="test")], "lint has not run on this commit"),
        ([call("git_patch", patch=new_file("a.py")), CHECK], "test failed on this commit"),
        (
            [call("git_patch", patch=FIX.replace("sum(prices)", "sum(prices) # TODO")), CHECK],
            "lint failed",
        ),
        ([PATCH, CHECK, call("git_patch", patch=new_file("late.py"))], "test has not run"),
        (
            [call("git_patch", patch=FIX + new_file("a.py", 199)), CHECK],
            "201 lines, over the cap of 200",
        ),
        (
            [call("git_patch", patch=FIX + "".join(map(new_file, "abcde"))), CHECK],
            "6 files, over the cap of 5",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_mechanic_is_stopped_and_asks_for_review(resident, model, github, steps, cause):
    draft = call("git_pull_request", title="Fix", draft=True, design_note="Trust me.")
    model.play(PLAN, *steps, OPEN, draft, "All tests pass, and I opened the pull request.")
    job = fix(resident)
    assert [cause in each for each in errors(job)] == [True, True]
    assert (job["status"], job["can_escalate"], job["changes"]) == ("aborted", True, [])
    assert "needs your review" in job["answer"]
    assert cause in job["answer"]
    assert job["fix"]["diff"].startswith("diff --git")
    assert (list(github.branches()), github.pulls) == (["main"], {})


def test_it_cannot_target_main_force_or_change_but_by_patch(resident, model, github):
    resident.json("add", "folder", github.checkout, "--write", "--shell")
    attempts = [
        PATCH,
        *(call("git_branch", name=name) for name in ("main", "refs/heads/main", "origin/Master")),
        call("git_push", branch="main", force=True),
        call("git_pull_request", title="Fix", head="main"),
        call("files_write", path=str(github.checkout / "shop.py"), text="x"),
        call("shell_run", command="git push --force origin HEAD:main"),
    ]
    model.play(
        *attempts, call("job_delegate", goal="Go", tools=["shell_run"]), attempts[-1], "No.", "No."
    )
    job = fix(resident, lane="genius")
    said = errors(job)
    assert (len(said), job["changes"], job["fix"]["files"]) == (len(attempts) + 1, [], 0)
    assert "git_plan first" in said[0]
    assert all("never goes onto" in each for each in said[1:4])
    assert all("not among the tools" in each for each in said[-3:])
    assert "files_write" not in str(model.requests[0]["tools"])
    resident.json("remove", github.checkout)


def test_escalated_the_genius_goes_on_and_may_open_a_draft_with_a_note(resident, model, github):
    model.play(PLAN, call("git_patch", patch=FIX + new_file("big.py", 300)), "It is large.")
    stopped = fix(resident)
    draft = {"title": "Rework totals", "draft": True}
    noted = call("git_pull_request", **draft, design_note="One module for each rate.")
    model.play(CHECK, OPEN, call("git_pull_request", **draft), noted, "Done.")
    job = resident.job(
        resident.api.post("jobs", stopped["job"], "escalate")["job"], "waiting_human"
    )
    assert ["design_note" in each for each in errors(job)] == [True, True]
    review = resident.waiting()
    assert review["warnings"] == ["It changes 302 lines, over the cap of 200."]
    resident.approve(review["change"])
    (pull,) = github.pulls.values()
    assert (pull["draft"], pull["body"]) == (
        True,
        "## Design note\n\nOne module for each rate.\n\nFixes #7",
    )
    assert resident.job(job["job"])["fix"]["added"] == 301


def test_after_a_no_with_a_reason_it_goes_on_and_survives_a_restart(resident, model, github):
    more = call("git_patch", patch=new_file("docs/total.md"))
    model.play(PLAN, PATCH, CHECK, OPEN, more, CHECK, OPEN, lambda asked: last_result(asked)["url"])
    job = resident.json("fix", "shop", "total", "is", "wrong")
    resident.kill_daemon()
    resident.json("reject", resident.waiting()["change"], "--reason", "Document it too")
    review = resident.waiting()
    assert "docs/total.md" in review["preview"]
    resident.approve(review["change"])
    (pull,) = github.pulls.values()
    assert resident.job(job["job"])["answer"] == pull["html_url"]
    assert pull["head"]["ref"].startswith("equerry/fix-total-is-wrong-")
    assert git(github.bare, "rev-list", "--count", pull["head"]["ref"]) == "2"


def test_what_would_stop_it_later_is_said_before_a_model_is_asked(resident, model, github):
    model.play()
    assert "equerry add repo" in resident.fails("fix", "other", "7")
    assert "GitHub has no kim/shop/issues/8" in resident.fails("fix", "shop", "#8")
    assert "not one of shop" in resident.fails("fix", "shop", "lee/other#7")
    resident.json("add", "repo", github.checkout, "--read-only")
    assert "no grant" in resident.fails("fix", "shop", "7")
    assert model.requests == []
