import subprocess

import pytest

from tests.support.scripted import Scripted, call
from tests.support.terminal import Terminal
from tui.demo.servers import free_port


def dead(scheme):
    return f"{scheme}://127.0.0.1:{free_port()}"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["ask", "Hello"], "equerry add model"),
        (
            ["add", "model", "m", "--provider", "ollama", "--model", "m", "--url", dead],
            "ollama serve",
        ),
        (
            ["add", "model", "m", "--provider", "openai", "--model", "m", "--url", "x"],
            "url must be",
        ),
        (
            ["add", "mail", "m", "--address", "a@x.test", "--imap", "imap.x.test"],
            "--password-stdin",
        ),
        (["add", "calendar", "c", "--user", "u", "--password-stdin", "--url", dead], "Check the"),
        (["add", "folder", "missing"], "Create it"),
        (["call", "files_read", "{path"], "JSON object"),
        (["call", "files_read", '{"path": "\\ud800"}'], "Correct that"),
        (["call", "frobnicate", "{}"], "Add a source"),
        (["call", "mail_search"], "equerry add mail"),
        (["show", "j/../x"], "Check the request"),
        (["show", ""], "Check the request"),
        (["show", "jnone"], "equerry jobs"),
        (["approve", "cnone", "--yes"], "equerry approvals"),
        (["remove", "nothing"], "Nothing has been added"),
        (["approve"], "--help"),
        ([], "equerry ask"),
    ],
)
def test_a_mistake_gets_a_next_step(arguments, said, resident):
    arguments = [dead("http") if argument is dead else argument for argument in arguments]
    assert said in resident.fails(*arguments, stdin="password")


def test_a_path_outside_the_grant(owner):
    owner.folder("notes")
    done = owner.run("call", "files_read", f'{{"path": "{owner.root}/other"}}', "--json")
    assert (done.returncode, '"code": "denied"' in done.stdout) == (1, True)
    assert "equerry add folder" in done.stderr


def test_a_model_whose_server_has_died(owner):
    with Scripted("ollama") as model:
        owner.add_model(model)
    assert "ollama serve" in owner.fails("ask", "Hello")
    assert "ollama serve" in owner.fails("doctor")
    assert "Use scripted" in owner.fails("ask", "Hello", "--model", "other")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"timezone = \n", "line 1"),
        (b'timezone = "Mars/Olympus"', "Europe/Berlin"),
        (b"[lanes.mechanic]\nstepz = 3", "lanes.mechanic.stepz"),
        (b"\xff\xfe", "UTF-8"),
    ],
)
def test_a_broken_config_is_named_and_left_alone(content, said, owner):
    def complaints():
        return [owner.fails("add", "folder", owner.root), owner.fails("doctor")]

    owner.json("daemon", "start")
    owner.home.config.write_bytes(content)
    while_running = complaints()
    owner.json("daemon", "stop")
    for complaint in while_running + complaints():
        assert (said in complaint, "config.toml" in complaint, "Correct it" in complaint) == (
            True,
        ) * 3
    assert owner.home.config.read_bytes() == content


def test_the_owners_comments_survive_an_edit(owner):
    owner.home.config.write_bytes(b'\xef\xbb\xbf# Mine\r\ntimezone = "Asia/Tokyo"\r\n')
    owner.folder("a.b c")
    assert "# Mine" in owner.home.config.read_text()
    assert "Asia/Tokyo" in owner.run("doctor").stdout


def test_no_keyring_and_no_passphrase(owner):
    del owner.env["EQUERRY_PASSPHRASE_FILE"]
    assert "EQUERRY_PASSPHRASE_FILE" in owner.fails("jobs")
    assert not (owner.home.data / "vault").exists()


def test_approve_shows_an_inert_preview_and_needs_a_yes(owner):
    notes = owner.folder("notes", "--write")
    change = owner.propose("files_write", path="a.md", text="\x1b[2J\u202eharmless\n")
    for answer in ("", "n\n", "\n"):
        done = owner.run("approve", change, stdin=answer)
        assert (done.returncode, "│ +\\x1b[2J\\u202eharmless" in done.stdout) == (1, True)
    assert not list(notes.iterdir())
    assert "✓ Wrote" in owner.run("approve", change, stdin="Yes\n").stdout
    assert "Pass --yes" in owner.fails("undo", change)
    assert (notes / "a.md").exists()


def test_on_a_terminal_ask_streams_and_prompts(owner, model):
    notes = owner.folder("notes", "--write")
    owner.add_model(model)
    writes = (call("files_write", path="a.md", text=text) for text in "12")
    model.play(call("job_each", over="files", do="extract", task="Any?"), *writes, "All written.")
    terminal = Terminal()
    with subprocess.Popen(
        [*owner.command, "ask", "Write"], env=owner.env, **terminal.ends
    ) as process:
        terminal.after("Approve?", "n\n")
        terminal.after("Why not?", "Use 2\n")
        terminal.after("Approve?", "y\n")
        terminal.after("written.")
    assert (process.returncode, (notes / "a.md").read_text()) == (0, "2")
    assert ("→ files_write" in terminal.screen, "Reason: Use 2" in terminal.screen) == (True, True)
    assert "Read 0 of 0 files." in terminal.screen
