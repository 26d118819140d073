import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.main_job import appointment_to_reply
from tests.support.servers import PASSWORD, program

pytestmark = pytest.mark.spawned

PROJECT = Path(__file__).parents[1]
NOT_SOURCE = shutil.ignore_patterns(".*", "__pycache__", "dist", "tests")


def test_from_the_checkout(owner, model, post, diary):
    appointment_to_reply(owner, model, post, diary)
    owner.json("daemon", "stop")
    stored = [file for file in (owner.root / "home").rglob("*") if file.is_file()]
    assert not [file for file in stored if PASSWORD.encode() in file.read_bytes()]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def from_wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", source / "dist", source)
    return next((source / "dist").glob("*.whl"))


def from_git(source):
    git = [program("git"), "-C", source, "-c", "user.name=Test", "-c", "user.email=t@example.test"]
    for step in (["init"], ["add", "-A"], ["-c", "commit.gpgsign=false", "commit", "-m", "Copy"]):
        run(*git, *step)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [from_wheel, from_git])
def test_installed_elsewhere(package, tmp_path, owner, model, post, diary):
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(PROJECT, source, ignore=NOT_SOURCE)
    shutil.copy(PROJECT / ".gitignore", source)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    # The libraries are borrowed, so that the test needs no network. The checkout is not.
    (site,) = venv.glob("lib/python*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    python = venv / "bin/python"
    alone = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *alone, package(source), cwd=tmp_path)
    shutil.rmtree(source)
    assert str(venv) in run(python, "-c", "import vault; print(vault.__file__)", cwd=tmp_path)
    for data in ("tui/app/app.tcss", "tui/demo/week.toml", "assistant/site/page.html"):
        assert (site / data).exists()

    (tmp_path / "vault.py").write_text("raise SystemExit('a stray module was imported')")
    owner.command = [venv / "bin/equerry"]
    appointment_to_reply(owner, model, post, diary)
    assert owner.server("files").cmdline()[0] == str(python)


def test_examples(owner):
    notes = owner.folder("notes", "--write")
    (notes / "keys.md").write_text("The spare key is with Ada.")
    env = {**owner.env, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    said = run(sys.executable, PROJECT / "examples/review_in_python.py", notes, env=env)
    assert "+Hello from a script." in said
    assert [entry["status"] for entry in owner.json("history")] == ["done", "undone"]
    assert [file.name for file in notes.iterdir()] == ["keys.md"]

    assert "with Ada" in run("sh", PROJECT / "examples/ask_my_notes.sh", notes, "key", env=env)
