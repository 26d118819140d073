"""Stands in for `systemctl --user` and `launchctl`, as neither runs here.

It starts what the unit or the plist names, with only the variables that the file gives. It refuses
what the real ones are documented to refuse, and restarts nothing.
"""

import os
import re
import signal
import sys
import time


def put_on_path(folder, env):
    """Gives a function that lists the orders since it was last called."""
    folder.mkdir()
    for name in ("systemctl", "launchctl"):
        script = f'#!/bin/sh\nexec "{sys.executable}" -IS "{__file__}" "{folder}" {name} "$@"\n'
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    (folder / "loginctl").write_text("#!/bin/sh\necho no\n")
    (folder / "loginctl").chmod(0o755)
    env["PATH"] = f"{folder}:{env['PATH']}"

    def orders():
        heard = (folder / "orders").read_text().split()
        (folder / "orders").write_text("")
        return [order for order in heard if order not in ("show", "print", "reset-failed")]

    return orders


def of_unit(text):
    def words(line):
        found = re.findall(r'"((?:\\.|[^"])*)"|(\S+)', line)
        return [re.sub(r"\\(.)", r"\1", a or b).replace("%%", "%") for a, b in found]

    line = words(re.search("^ExecStart=(.*)", text, re.MULTILINE)[1])
    variables = (words(each)[0] for each in re.findall("^Environment=(.*)", text, re.MULTILINE))
    return [line[0].lstrip(":"), *line[1:]], dict(each.split("=", 1) for each in variables)


def _pid():
    try:
        with open("pid") as file, open(f"/proc/{(pid := int(file.read()))}/stat") as stat:
            return None if stat.read().rpartition(")")[2].split()[0] == "Z" else pid
    except OSError:
        return None


def _start():
    if _pid():
        return
    with open("loaded", "rb") as file:
        if (text := file.read()).startswith(b"<?xml"):
            import plistlib

            agent = plistlib.loads(text)
            line, env = agent["ProgramArguments"], agent["EnvironmentVariables"]
        else:
            line, env = of_unit(text.decode())
    quiet = [(os.POSIX_SPAWN_OPEN, each, os.devnull, os.O_RDWR, 0) for each in range(3)]
    env["HOME"] = os.environ["HOME"]
    with open("pid", "w") as file:
        file.write(str(os.posix_spawn(line[0], line, env, file_actions=quiet, setsid=True)))


def _stop():
    if pid := _pid():
        os.kill(pid, signal.SIGTERM)
    while _pid():
        time.sleep(0.01)


def _load(path):
    with open(path, "rb") as given, open("loaded", "wb") as kept:
        kept.write(given.read())


def _obey(program, order, target):
    loaded = os.path.exists("loaded")
    if os.path.exists("unreachable"):
        sys.exit("Failed to connect to bus: No medium found")
    if ".tray" in target:
        sys.exit(113 if order == "print" else 0)
    if order in ("start", "stop", "kickstart", "bootout") and not loaded:
        sys.exit(f"Could not find {target}")
    if order == "print" and target.count("/") == 2 and not loaded:
        sys.exit(113)
    if order == "bootstrap" and loaded:
        sys.exit("Bootstrap failed: 5: Input/output error")
    if order == "bootstrap" or (program, order) == ("systemctl", "enable"):
        _load(target)
    if order in ("start", "kickstart", "bootstrap"):
        _start()
    if order in ("stop", "bootout"):
        _stop()
    if order in ("disable", "bootout"):
        os.unlink("loaded")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    given = [word for word in sys.argv[3:] if word != "--user"]
    with open("orders", "a") as log:
        print(given[0] + "-tray" * (".tray" in given[-1] and given[0] != "print"), file=log)
    _obey(sys.argv[2], given[0], given[-1])
