"""Keeps an engine for each database."""

import os

from capabilities.changes import Part, Receipt
from capabilities.errors import EquerryError
from capabilities.sources import Database
from capabilities.text import count
from capabilities.wire import Probe, Setup
from mcp_servers.kit import paths
from mcp_servers.kit.choosing import chosen
from mcp_servers.kit.server import Server
from mcp_servers.kit.tools import Call
from mcp_servers.sql import sqlite
from mcp_servers.sql.csv_files import CsvFiles
from mcp_servers.sql.engine import Engine
from mcp_servers.sql.postgres import Postgres


class Sql(Server):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._sheets: dict[str, CsvFiles] = {}

    def engine(self, call: Call, name: str | None) -> tuple[str, Engine]:
        name = chosen("database", name, call.scope.read)
        call.cited.add(name)
        source = self.setup.sources[name]
        assert isinstance(source, Database)
        return name, self._open(source, self.setup.secrets[name])

    def probe(self, probe: Probe) -> str:
        assert isinstance(probe.source, Database)
        engine = self._open(probe.source, probe.secret)
        tables = engine.tables()
        if not tables and os.path.isdir(probe.source.path or ""):
            cause = " ".join(engine.remarks) or "Name a file, or a folder that has some."
            raise EquerryError("not_found", f"{probe.source.path} has no CSV file to read. {cause}")
        return "; ".join([f"{count(len(tables), 'table')}, read only", *engine.remarks[:3]])

    def apply(self, call: Call, part: Part) -> Receipt:
        raise EquerryError("denied", "The SQL server changes nothing. Use sql_query to read.")

    check = apply

    def _open(self, source: Database, password: str) -> Engine:
        if not (path := source.path):
            return Postgres(source, password, self.setup.zone)
        self.refuse_if_own(path)
        if not (os.path.isfile(path) or os.path.isdir(path)) or not paths.is_resolved(path):
            raise EquerryError(
                "not_found", f"There is no file or folder {path}. Add it by where it is now."
            )
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                if file.read(len(sqlite.MAGIC)) == sqlite.MAGIC:
                    return sqlite.Sqlite(path)
        return self._sheets.setdefault(path, CsvFiles(path))
