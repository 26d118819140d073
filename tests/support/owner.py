"""An owner at the keyboard: a home of their own, the real command, and the real daemon."""

import json
import os
import subprocess
import sys
import time

import psutil

from assistant.client import Home
from launchd import ondemand
from tests.support.nursery import PASSPHRASE

COMMAND = [sys.executable, "-P", "-m", "tui"]
ENDED = ("succeeded", "failed", "aborted")
NO_PAUSES = "retry_seconds = [0, 0, 0]\n"
NO_MEANING = 'search_model = ""\n'


def eventually(attempt, seconds=60):
    """The first true value that `attempt` gives."""
    deadline = time.monotonic() + seconds
    while not (value := attempt()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Owner:
    # Where a nursery is, if it is to start the daemon and its servers.
    nursery = None

    def __init__(self, root, config="send_hold_seconds = 0\n"):
        self.root = root = root.resolve()
        (root / "passphrase").write_text(f"{PASSPHRASE}\n")
        self.env = {
            **os.environ,
            "EQUERRY_HOME": str(root / "home"),
            "EQUERRY_PASSPHRASE_FILE": str(root / "passphrase"),
            "EQUERRY_MODELS": str(root / "models"),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            "TZ": "Europe/Berlin",
        }
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        if self.nursery:
            folders = (str(self.nursery), os.environ.get("PYTHONPATH"))
            self.env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        self.command = list(COMMAND)
        self.home = Home.find(self.env)
        self.home.create()
        config = config if "retry_seconds" in config else NO_PAUSES + config
        self.home.config.write_text(config if "search_model" in config else NO_MEANING + config)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        ondemand.stop(self.home)

    @property
    def api(self):
        return ondemand.connect(self.env)

    def run(self, *arguments, stdin=""):
        command = self.command
        # Only a command that is on pipes and is left to end, as no signal is passed on.
        if command == COMMAND and str(self.nursery) in self.env.get("PYTHONPATH", ""):
            command = [sys.executable, "-S", f"{self.nursery}/sitecustomize.py"]
        done = subprocess.run(
            [*command, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
            env=self.env,
            cwd=self.root,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, stdin="", then=()):
        """`then` is a command line, to go after `--`."""
        done = self.run(*arguments, "--json", *["--"] * bool(then), *then, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def fails(self, *arguments, stdin=""):
        """The one line that a failing command writes."""
        done = self.run(*arguments, "--json", stdin=stdin)
        assert done.returncode != 0, done.stdout
        json.loads(done.stdout)
        return done.stderr.splitlines()[-1]

    def folder(self, name, *flags):
        path = self.root / name
        path.mkdir(parents=True, exist_ok=True)
        self.json("add", "folder", path, *flags)
        return path

    def add_model(self, model, name="scripted", *flags):
        self.json("add", "model", name, *model.flags, *flags)

    def call(self, tool, **arguments):
        return self.api.post("call", tool=tool, arguments=arguments)

    def read(self, tool, **arguments):
        called = self.call(tool, **arguments)
        assert called["status"] == "ok", called
        return called["result"]

    def refused(self, tool, **arguments):
        called = self.call(tool, **arguments)
        assert called["status"] == "error", called
        return called["error"]

    def propose(self, tool, **arguments):
        called = self.call(tool, **arguments)
        assert called["status"] == "waiting", called
        return called["change"]

    def change(self, id):
        return self.api.get("changes", id)

    def approve(self, id):
        return self.api.post("changes", id, "approve")

    def undo(self, id):
        return self.api.post("changes", id, "undo")

    def do(self, tool, **arguments):
        outcome = self.approve(self.propose(tool, **arguments))
        assert outcome["status"] == "done", outcome
        return outcome

    def job(self, id, *statuses):
        """The job, once it has one of these statuses or has ended."""

        def arrived():
            job = self.api.get("jobs", id)
            return job["status"] in statuses + ENDED and job

        return eventually(arrived)

    def ask(self, goal, **more):
        return self.job(self.api.post("jobs", goal=goal, **more)["job"], "waiting_human")

    def waiting(self):
        """The one change that waits."""
        (change,) = eventually(lambda: self.api.get("approvals"))
        return change

    def server(self, name):
        (pid,) = (s["pid"] for s in self.api.get("status")["servers"] if s["name"] == name)
        return psutil.Process(pid)

    def kill_daemon(self):
        """`kill -9`. Returns the command lines of what was below the daemon, once all are gone."""
        daemon = psutil.Process(self.api.get("status")["pid"])
        below = daemon.children(recursive=True)
        lines = [process.cmdline() for process in below]
        daemon.kill()
        eventually(lambda: all(map(gone, [daemon, *below])), 10)
        return lines
