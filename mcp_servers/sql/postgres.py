"""PostgreSQL: each query is a cursor in a read-only transaction, on a connection of its own."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from typing import TYPE_CHECKING, Any

from capabilities.errors import EquerryError
from capabilities.hosts import is_loopback
from capabilities.sources import Database
from capabilities.text import one_line
from mcp_servers.sql import engine
from mcp_servers.sql.engine import Cursor, Table

if TYPE_CHECKING:
    import psycopg

_SCHEMA_SECONDS = 30
# A read-only transaction does not stop these from writing files or ending sessions, and a query
# can undo any SET ROLE.
_POWERS = """SELECT rolname FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER') AND (
    rolsuper OR rolreplication OR rolname IN ('pg_execute_server_program', 'pg_signal_backend',
    'pg_write_server_files', 'pg_read_server_files'))"""
_COLUMNS = """SELECT c.oid::regclass::text, concat_ws(' ', quote_ident(attname),
    format_type(atttypid, atttypmod), (SELECT string_agg(CASE contype WHEN 'p' THEN 'PRIMARY KEY'
        ELSE 'REFERENCES ' || confrelid::regclass::text END, ' ' ORDER BY contype DESC)
        FROM pg_constraint WHERE conrelid = c.oid AND attnum = ANY (conkey)
        AND contype IN ('p', 'f')))
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^pg_'
    AND nspname <> 'information_schema' AND has_schema_privilege(n.oid, 'USAGE')
    AND has_column_privilege(c.oid, attnum, 'SELECT') ORDER BY 1, attnum"""
# Python's types cannot hold all their values, such as infinity, or a month.
_AS_TEXT = ("date", "time", "timetz", "interval")


class Postgres:
    dialect = "PostgreSQL"
    remarks: Sequence[str] = ()

    def __init__(self, source: Database, password: str, zone: str) -> None:
        self._source, self._password, self._zone = source, password, zone

    def tables(self) -> list[Table]:
        with self.query(_COLUMNS, _SCHEMA_SECONDS) as found:
            grouped = groupby(found.rows, key=lambda row: row[0])
            return [Table(name=name, columns=[row[1] for row in rows]) for name, rows in grouped]

    @contextmanager
    def query(self, sql: str, seconds: float) -> Iterator[Cursor]:
        import psycopg

        with closing(self._connect()) as db:
            # The server's own limit is for each fetch, and a query can lift it.
            timer = threading.Timer(seconds, _cancel, [db])
            try:
                self._prepare(db, seconds)
                timer.start()
                # Its grammar takes a single query here, and nothing that could end the transaction.
                with db.cursor("answer", scrollable=False) as cursor:
                    cursor.itersize = 50
                    cursor.execute(sql.encode(errors="replace"))
                    names = [each.name for each in cursor.description or ()]
                    yield Cursor(names, _until(timer, seconds, cursor))
            except psycopg.Error as error:
                raise _explained(error, sql, seconds) from None
            finally:
                timer.cancel()

    def _connect(self) -> "psycopg.Connection[Any]":
        import psycopg

        try:
            given: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(self._source.url or "")
            usual: dict[str, Any] = {"connect_timeout": 10, "application_name": "equerry"}
            hosts = str(given.get("host", "/")).split(",")
            if self._source.ca_file or not all(h[:1] == "/" or is_loopback(h) for h in hosts):
                import certifi

                usual |= {"sslmode": "verify-full"}
                usual |= {"sslrootcert": self._source.ca_file or certifi.where()}
            given |= {"password": self._password or None, "client_encoding": "utf8"}
            return psycopg.connect(**usual | given)
        except psycopg.Error as error:
            said = one_line(str(error).partition("\n")[0], 300).rstrip(".")
            raise EquerryError(
                "denied" if "password" in said else "unavailable",
                f"PostgreSQL was not reached: {said}. Check the URL and the password, and run "
                "`equerry add database` again.",
            ) from None

    def _prepare(self, db: "psycopg.Connection[Any]", seconds: float) -> None:
        from psycopg.types.string import TextLoader

        db.read_only = True
        if powers := [name for (name,) in db.execute(_POWERS)]:
            raise EquerryError(
                "denied",
                f"{db.info.user} has the rights of {powers[0]}, which PostgreSQL cannot hold to "
                "reading. Use a role of its own: CREATE ROLE equerry LOGIN PASSWORD '…'; GRANT "
                "pg_read_all_data TO equerry;",
            )
        settings = {"statement_timeout": f"{seconds * 1000:.0f}", "DateStyle": "ISO"}
        for setting in (settings | {"TimeZone": self._zone}).items():
            db.execute("SELECT set_config(%s, %s, true)", setting)
        for type in _AS_TEXT:
            db.adapters.register_loader(type, TextLoader)


def _cancel(db: "psycopg.Connection[Any]") -> None:
    with suppress(Exception):
        db.cancel_safe()


def _until(timer: threading.Timer, seconds: float, rows: Any) -> Iterator[Sequence[Any]]:
    for row in rows:
        if not timer.is_alive():
            raise engine.too_slow(seconds)
        yield row


def _explained(error: "psycopg.Error", sql: str, seconds: float) -> EquerryError:
    state, said = error.sqlstate or "", error.diag.message_primary or str(error)
    if state == "57014":
        return engine.too_slow(seconds)
    # This only words the refusal, which the server has made already.
    first = [*sql.lower().split(), ""][0]
    other = state == "42601" and first.isalpha() and first not in ("select", "with", "values")
    if other or state == "25006" or "DECLARE CURSOR" in said or "multiple commands" in said:
        return engine.read_only()
    if state == "42501":
        return EquerryError("denied", f"{one_line(said, 200)}. sql_schema lists what may be read.")
    if state[:2] in ("08", "53", "57"):
        return EquerryError("unavailable", f"PostgreSQL says: {one_line(said, 200)}. Try again.")
    return engine.faulty(" ".join(filter(None, (f"{said}.", error.diag.message_hint))))
