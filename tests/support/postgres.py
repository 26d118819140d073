"""A real PostgreSQL on loopback."""

import glob
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.support.owner import eventually
from tui.demo.servers import free_port

PASSWORD = "the admin's password"


@contextmanager
def running():
    """Gives its address, and a superuser's connection."""
    folders = os.pathsep.join([*glob.glob("/usr/lib/postgresql/*/bin"), os.environ["PATH"]])
    initdb = shutil.which("initdb", path=folders) or pytest.skip("PostgreSQL is not installed")
    # It refuses to run as root.
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        quiet = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        making = [initdb, "data", "--no-sync", "-Uadmin", "--pwfile=password", "-Ascram-sha-256"]
        subprocess.run([*making, "-EUTF8", "--no-locale"], check=True, **quiet)
        address = f"127.0.0.1:{(port := free_port())}"
        line = [Path(initdb).with_name("postgres"), "-FDdata", "-h127.0.0.1", f"-p{port}", "-k."]
        with subprocess.Popen(line, stderr=subprocess.DEVNULL, **quiet) as server:
            try:
                with eventually(lambda: _connected(address)) as admin:
                    yield address, admin
            finally:
                server.terminate()


def _connected(address):
    try:
        url = f"postgresql://admin@{address}/postgres"
        return psycopg.connect(url, password=PASSWORD, autocommit=True)
    except psycopg.OperationalError:
        return None
