"""Against a real PostgreSQL, with a role that owns its tables and so could write."""

from types import SimpleNamespace

import pytest

from tests.support import postgres
from tests.support.owner import eventually

SETUP = """CREATE ROLE shop LOGIN PASSWORD 'p@ss word/1'; GRANT CREATE ON SCHEMA public TO shop;
    CREATE TABLE salaries (amount int);
    SET ROLE shop;
    CREATE TABLE customers (id serial PRIMARY KEY, name text);
    CREATE TABLE orders (customer int REFERENCES customers, total numeric(8, 2), at timestamptz);
    INSERT INTO customers (name) VALUES ('Zoë'), ('50% Ltd');
    INSERT INTO orders VALUES (1, 0.1, '2027-03-01 09:00Z'), (1, 0.2, NULL);
    CREATE FUNCTION wipe() RETURNS int SECURITY DEFINER LANGUAGE sql
        AS 'DELETE FROM orders; SELECT 1';
    RESET ROLE"""
STATE = """SELECT (SELECT count(*) FROM orders), (SELECT last_value FROM customers_id_seq),
    (SELECT count(*) FROM pg_class), (SELECT count(*) FROM pg_largeobject_metadata)"""


@pytest.fixture(scope="module")
def shop(resident):
    with postgres.running() as (address, admin):
        admin.execute(SETUP)
        resident.json(
            "add", "database", "shop", f"postgres://shop:p%40ss%20word%2F1@{address}/postgres"
        )
        yield SimpleNamespace(owner=resident, admin=admin, address=address)


def test_the_schema_has_what_the_role_may_read(shop):
    assert shop.owner.call("sql_schema")["words"].splitlines() == [
        "shop (PostgreSQL)",
        "customers(id integer PRIMARY KEY, name text)",
        "orders(customer integer REFERENCES customers, total numeric(8,2), "
        "at timestamp with time zone)",
    ]
    assert shop.owner.refused("sql_query", query="TABLE salaries")["code"] == "denied"
    assert "p@ss" not in (config := shop.owner.home.config.read_text())
    assert "p%40ss" not in config


def test_values_come_back_exactly(shop):
    query = """SELECT name, sum(total), min(at), interval '1 month', 'infinity'::date,
        '{"a": [1]}'::jsonb, 'abc'::bytea FROM customers JOIN orders ON customer = id
        WHERE name NOT LIKE '50%s' GROUP BY 1;"""
    assert shop.owner.read("sql_query", query=query)["rows"] == [
        [*("Zoë", "0.30", "2027-03-01T10:00:00+01:00", "1 mon", "infinity"), '{"a": [1]}',
         "<3 bytes of binary data>"]
    ]  # fmt: skip
    error = shop.owner.refused("sql_query", query="SELECT nme FROM customers")
    assert (error["code"], "customers.name" in error["message"]) == ("invalid_argument", True)


def test_the_database_refuses_every_write(shop):
    before = shop.admin.execute(STATE).fetchone()
    for query in (
        "DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING 1) SELECT * FROM gone",
        "SELECT 1; COMMIT; DELETE FROM orders",
        "SELECT wipe()",
        "SELECT nextval('customers_id_seq')",
        "SELECT * INTO copied FROM orders",
        "SELECT * FROM orders FOR UPDATE",
        "SELECT set_config('transaction_read_only', 'off', true), wipe()",
        "DO $$ BEGIN COMMIT; DELETE FROM orders; END $$",
        "COPY orders TO PROGRAM 'true'",
        "SELECT pg_read_file('PG_VERSION')",
    ):
        assert shop.owner.refused("sql_query", query=query)["code"] in (
            "denied",
            "invalid_argument",
        )
    # Some versions allow these, and then they end with the transaction or the connection.
    shop.owner.call("sql_query", query="SELECT lo_create(0)")
    shop.owner.call(
        "sql_query", query="SELECT set_config('default_transaction_read_only', 'off', false)"
    )
    assert shop.owner.refused("sql_query", query="SELECT wipe()")["code"] == "denied"
    assert shop.admin.execute(STATE).fetchone() == before


def test_rows_and_time_are_limited(shop):
    found = shop.owner.read("sql_query", query="SELECT generate_series(1, 1e12)::int8", limit=3)
    assert (found["rows"], "Cut after 3 rows" in found["note"]) == ([[1], [2], [3]], True)
    lifted = """SELECT set_config('statement_timeout', '0', false), pg_sleep(n / 51 * 100)
        FROM generate_series(1, 99) AS n"""
    for query in ("SELECT pg_sleep(100)", lifted):
        error = shop.owner.refused("sql_query", query=query, seconds=0.3)
        assert "stopped after 0.3 s" in error["message"]
    left = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'shop'"
    eventually(lambda: shop.admin.execute(left).fetchone() == (0,), 10)


def test_a_wrong_password_and_a_superuser_are_refused(shop):
    def adding(user, password):
        url = f"postgresql://{user}@{shop.address}/postgres"
        return shop.owner.fails("add", "database", "x", url, "--password-stdin", stdin=password)

    assert "password authentication failed" in adding("shop", "wrong")
    assert "GRANT pg_read_all_data" in adding("admin", postgres.PASSWORD)
    shop.admin.execute("GRANT pg_write_server_files TO shop")
    assert shop.owner.refused("sql_query", query="SELECT 1")["code"] == "denied"
    shop.admin.execute("REVOKE pg_write_server_files FROM shop")
