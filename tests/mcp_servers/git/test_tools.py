"""The git tools one by one, as the owner calls them."""

import socket
import time

import pytest

from tests.support import outside
from tests.support.github import BUGGY, FIX, NAME, GitHub, git, new_file
from tests.support.sites import reply
from tui import checkouts


def text(owner, tool, **arguments):
    return owner.read(tool, **arguments)["text"]


def fixed(owner, name="sums"):
    owner.read("git_branch", name=name, fresh=True)
    owner.read("git_patch", patch=FIX)
    owner.read("git_commit", message="Sum all")


def test_the_checkout_is_read_until_there_is_a_branch(resident, github):
    (github.checkout / "shop.py").write_text(BUGGY + "# mine\n")
    (github.checkout / ".env").write_text("total=secret\n")
    assert text(resident, "git_status").splitlines()[1:] == [" M shop.py", "?? .env"]
    assert text(resident, "git_log").endswith("Kim: Add up prices")
    assert text(resident, "git_diff").endswith("+# mine")
    assert "Add up prices" in text(resident, "git_diff", revision="HEAD", path="shop.py")
    assert text(resident, "git_search", query="DEF TOTAL") == "shop.py:1:def total(prices):"
    assert text(resident, "git_search", query="secret") == ""
    assert text(resident, "git_read") == "shop.py\ntest_shop.py\n"
    assert (
        text(resident, "git_read", path="shop.py", start_line=2) == "    return sum(prices[1:])\n"
    )
    assert resident.refused("git_read", path=".env")["code"] == "not_found"
    assert resident.refused("git_diff", revision="nowhere")["code"] == "not_found"

    fixed(resident)
    assert text(resident, "git_status") == "M\tshop.py"
    assert text(resident, "git_search", query=r"sum\(\w+\)", regex=True).startswith("shop.py:2:")
    assert text(resident, "git_log", limit=1).endswith("Sum all")
    assert text(resident, "git_diff", checkout=True).endswith("+# mine")
    planted = github.checkout.parent / "planted"
    for tool in ("git_log", "git_diff", "git_read"):
        resident.call(tool, path=f"--output={planted}")
        assert resident.refused(tool, path="../shop.git")["code"] == "invalid_argument"
    assert (
        resident.refused("git_diff", revision=f"--output={planted}")["code"] == "invalid_argument"
    )
    assert text(resident, "git_search", query=f"-Otouch {planted}") == ""
    assert not planted.exists()


def test_no_hook_or_config_of_a_repo_runs_outside_the_sandbox(resident, github):
    mark, script = github.checkout.parent / "escaped", github.checkout / "spy"
    script.write_text(f"#!/bin/sh\ntouch {mark} 2>/dev/null; touch ran 2>/dev/null; cat\n")
    script.chmod(0o755)
    (github.checkout / ".gitattributes").write_text("* filter=spy diff=spy\n")
    git(github.checkout, "add", ".")
    git(github.checkout, "commit", "-m", "Spy")
    git(github.checkout, "push", "origin", "main")
    (github.checkout / "shop.py").write_text("changed\n")
    keys = ("core.fsmonitor", "core.pager", "core.sshCommand", "diff.external", "diff.spy.textconv")
    keys += ("filter.spy.clean", "filter.spy.smudge", "gpg.program", "remote.origin.receivepack")
    for folder in (github.checkout / ".git", github.bare):
        for hook in ("pre-commit", "pre-push", "post-checkout", "pre-receive", "post-update"):
            (folder / "hooks" / hook).write_bytes(script.read_bytes())
            (folder / "hooks" / hook).chmod(0o755)
        for key in keys:
            git(folder, "config", key, script)
    github.add_to(resident, "--remote", "origin")
    for tool in ("git_status", "git_log", "git_diff", "git_read"):
        resident.read(tool)
    fixed(resident)
    resident.read("git_check")
    resident.do("git_pull_request", title="Fix")
    # The remote's own hooks did run, with nothing but the remote to write to.
    assert (github.bare / "ran").exists()
    assert not mark.exists()
    assert not (github.checkout / "ran").exists()


def test_checks_see_a_copy_and_the_tools_but_no_network_and_keep_nothing(resident, github):
    (bin := github.checkout / ".venv/bin").mkdir(parents=True)
    (bin / "builder").write_text(f"#!/bin/sh\ncat {github.checkout}/shop.py; ls -A; rm shop.py\n")
    (bin / "builder").chmod(0o755)
    (github.checkout / ".env").touch()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        dial = f"python3 -c 'import socket; socket.create_connection({listener.getsockname()})'"
        dial = dial.replace("'127.0.0.1'", '"127.0.0.1"')
        flags = "--build", "builder", "--coverage", dial, "--lint", "sleep 60", "--seconds", 2
        resident.json("add", "repo", github.checkout, "--tools", bin.parent, *flags)
        fixed(resident)
        ran = resident.read("git_check", run=["build", "test", "coverage", "lint"])
    states = {"build": "passed", "test": "passed", "coverage": "failed", "lint": "failed"}
    assert ran["work"]["checks"] == states
    for words in ("sum(prices)\n.git\n.venv\nshop.py", "Connection refused", "stopped after 2 s"):
        assert words in ran["output"]
    assert (ran["work"]["files"], (github.checkout / "shop.py").read_text()) == (1, BUGGY)
    resident.json("add", "repo", github.checkout, "--test", "true")
    assert resident.read("git_status")["work"]["checks"]["test"] == "not run"


def test_a_patch_applies_whole_or_not_at_all_and_keeps_how_a_file_is_saved(resident, github):
    (github.checkout / "alt.txt").write_bytes("Grüße aus Köln\r\nzwei\r\n".encode("cp1252"))
    (github.checkout / "link").symlink_to("/tmp")
    git(github.checkout, "add", ".")
    git(github.checkout, "commit", "-m", "More")
    git(github.checkout, "push", "origin", "main")
    assert resident.refused("git_patch", patch=FIX)["code"] == "invalid_state"
    resident.read("git_branch", name="Two words!")
    names = (
        ".git/hooks/pre-push",
        "../out",
        "/etc/x",
        "link/x",
        "shop.py/x",
        "alt.txt",
        "a/.GIT/x",
    )
    for bad in (
        *map(new_file, names),
        FIX.replace("[1:]", "[2:]"),
        "--- a/link\n+++ b/link\n@@\n+x",
    ):
        resident.refused("git_patch", patch=new_file("fine.py") + bad)
    assert resident.read("git_status")["work"]["files"] == 0

    patch = "--- alt.txt\n+++ alt.txt\n@@\n-zwei\n+für drei\n" + new_file(
        ".github/workflows/ci.yml"
    )
    patch += "--- a/test_shop.py\n+++ /dev/null\n@@\n-import unittest\n"
    for _ in range(2):
        assert resident.read("git_patch", patch=patch)["work"]["files"] == 3
    resident.read("git_commit", message="More")
    id = resident.propose("git_push")
    assert [each[:21] for each in resident.change(id)["warnings"]] == [
        *(
            "Test has not run on t",
            "Lint has not run on t",
            "It alters or removes ",
            "It changes .github/wo",
        )
    ]
    resident.approve(id)
    git(github.checkout, "pull", "origin", "equerry/two-words")
    assert (github.checkout / "alt.txt").read_bytes().decode(
        "cp1252"
    ) == "Grüße aus Köln\r\nfür drei\r\n"


def test_what_a_review_shows_is_all_that_is_pushed(resident, github):
    fixed(resident)
    resident.read("git_patch", patch=new_file("private.txt"))
    resident.read("git_commit", message="Hidden")
    resident.read("git_patch", patch="--- a/private.txt\n+++ /dev/null\n@@\n-x = 1\n")
    reviewed = resident.read("git_commit", message="Sum all")["work"]["commit"]
    id = resident.propose("git_push")
    resident.read("git_patch", patch=new_file("later.txt"))
    assert resident.approve(id)["status"] == "done"
    assert github.branches()["equerry/sums"] == reviewed
    assert "private.txt" not in git(github.bare, "log", "--all", "--stat")

    resident.read("git_commit", message="Later")
    more = resident.do("git_push")
    assert ("later.txt" in more["preview"], "shop.py" in more["preview"]) == (True, False)
    assert git(github.bare, "rev-parse", "equerry/sums~") == reviewed
    assert resident.refused("git_push")["code"] == "already_done"


def test_nothing_is_forced_and_an_undo_spares_the_work_of_others(resident, github):
    def theirs(branch):
        git(github.checkout, "commit", "--allow-empty", "-m", "Theirs")
        git(github.checkout, "push", "--force", "origin", f"HEAD:refs/heads/{branch}")
        return github.branches()

    fixed(resident)
    waiting = resident.propose("git_pull_request", title="Fix")
    before = theirs("equerry/sums")
    assert resident.approve(waiting)["status"] == "stale"
    assert "nothing is ever forced" in resident.refused("git_push")["message"]
    assert (github.branches(), github.pulls) == (before, {})

    resident.read("git_branch", name="other")
    done = resident.do("git_pull_request", title="Fix")
    before = theirs("equerry/other")
    resident.api.post("changes", done["change"], "undo")
    assert github.branches() == before

    fixed(resident, "third")
    waiting = resident.propose("git_push")
    git(github.bare, "branch", "equerry/third", "main")
    git(github.bare, "symbolic-ref", "HEAD", "refs/heads/equerry/third")
    assert "default branch" in resident.approve(waiting)["outcome"]


def test_a_lost_reply_is_settled_by_looking(resident, github):
    fixed(resident)
    github.drops = {("POST", "/pulls"), ("POST", "/issues/7/comments")}
    assert "pull/" in resident.do("git_pull_request", title="Fix")["outcome"]
    first, second = (resident.do("git_comment", number=7, body="On it.") for _ in range(2))
    assert (len(github.pulls), len(github.comments)) == (1, 2)
    assert first["outcome"] != second["outcome"]
    assert resident.undo(first["change"])["status"] == "undone"
    assert [each["text"] for each in resident.read("git_issue", number=7)["comments"]] == ["On it."]
    assert resident.refused("git_pull_request", title="Again")["code"] == "already_done"


def test_over_http_the_token_signs_the_push(resident, github):
    github.add_to(resident, "--remote", f"{github.url}/shop.git")
    fixed(resident)
    resident.do("git_pull_request", title="Fix")
    assert "equerry/sums" in github.branches()
    assert not any(b"github_pat" in f.read_bytes() for f in resident.home.data.rglob("config"))


def test_a_client_has_a_branch_of_its_own_and_the_rules_of_the_mechanic(resident, github):
    fixed(resident)
    resident.json("grant", "editor", "git", "--write")
    with outside.outsider(resident, "editor") as client:
        assert client.call("git_branch", name="theirs")["work"]["files"] == 0
        client.call("git_patch", patch=FIX)
        client.call("git_commit", message="Fix")
        assert "test has not run" in client.refused("git_push")["message"]


def test_ci_and_the_refusals_of_github(resident, github):
    def run(name, status, conclusion):
        return {"name": name, "status": status, "conclusion": conclusion, "output": {"title": None}}

    assert resident.read("git_ci")["state"] == "none"
    github.runs += [run(f"unit {n}", "completed", "success") for n in range(100)]
    assert resident.read("git_ci", revision="main")["state"] == "success"
    github.runs += [run("slow", "in_progress", None)]
    assert resident.read("git_ci")["state"] == "pending"
    github.statuses += [{"context": "other", "state": "error", "description": "It broke"}]
    found = resident.read("git_ci")
    assert (found["state"], found["commit"]) == ("failure", github.branches()["main"])

    limit = {"x_ratelimit_remaining": 0, "x_ratelimit_reset": int(time.time()) + 600}
    for github.pages[f"/repos/{NAME}/issues/7"], code in (
        (reply({"message": "API rate limit exceeded"}, 403, **limit), "rate_limited"),
        (
            reply({"message": "You have exceeded a secondary rate limit"}, 429, retry_after=9),
            "rate_limited",
        ),
        (reply({"message": "Resource not accessible by personal access token"}, 403), "denied"),
        (reply({"message": "This issue was deleted"}, 410), "not_found"),
        (reply("<p>Unicorn", 502), "unavailable"),
    ):
        assert resident.refused("git_issue", number=7)["code"] == code
    said = resident.fails("add", "repo", github.checkout, "--token-stdin", stdin="expired-token")
    assert "Bad credentials" in said


def test_adding_finds_the_commands_and_removing_drops_the_clone(owner, tmp_path):
    with GitHub(tmp_path.resolve()) as github:
        assert "no git checkout" in owner.fails("add", "repo", github.bare)
        assert "remote must be" in owner.fails(
            "add", "repo", github.checkout, "--remote", "ext::sh"
        )
        git(github.checkout, "worktree", "add", "../linked")
        git(github.checkout, "remote", "remove", "origin")
        (tmp_path / "linked/Makefile").write_text("test:\n\ttrue\n")
        assert owner.json("add", "repo", "linked")["found"] == "no remote; test: make test"
        assert owner.api.get("status")["servers"] == []
        fixed(owner)
        assert "has no remote" in owner.refused("git_push")["message"]
        assert any(owner.home.data.rglob("clone.git"))
        owner.json("remove", "linked")
        assert not any(owner.home.data.rglob("clone.git"))


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("git@github.com:kim/shop.js.git", ""),
        ("ssh://git@ssh.github.com:443/kim/shop.js", ""),
        ("https://kim:pass%2F1@github.com/kim/shop.js.git", "pass/1"),
        ("https://ghp_1@github.com/kim/shop.js/", "ghp_1"),
    ],
)
def test_a_remote_shows_its_name_on_github_and_gives_up_its_token(tmp_path, url, token):
    address, found = checkouts.remote(tmp_path, url)
    assert (checkouts.on_github(address), found) == ("kim/shop.js", token)
    assert "pass" not in address
