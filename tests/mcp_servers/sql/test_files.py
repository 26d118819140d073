"""SQLite and CSV files."""

import sqlite3
from contextlib import closing

import pytest

from capabilities.errors import EquerryError
from mcp_servers.sql.csv_files import CsvFiles
from tests.support.scripted import call, last_result

SETUP = """CREATE TABLE people (id INTEGER PRIMARY KEY, "full name" TEXT);
    CREATE TABLE loans (person INT REFERENCES people (id), amount REAL);
    CREATE VIRTUAL TABLE notes USING fts5 (text);
    INSERT INTO people VALUES (1, 'Zoë'); INSERT INTO loans VALUES (1, 0.1), (1, 0.2);
    INSERT INTO notes VALUES ('green tea')"""


@pytest.fixture(scope="module")
def books(resident):
    file = resident.root / "my books?.db"
    with closing(sqlite3.connect(file)) as db:
        db.executescript(SETUP)
    resident.json("add", "database", "books", file)
    return file


def rows(owner, query, database="books", **more):
    return owner.read("sql_query", query=query, database=database, **more)["rows"]


def test_schema_and_queries(resident, books):
    assert resident.api.get("status")["servers"] == []
    tables = resident.read("sql_schema", database="Books")["tables"]
    assert {"name": "people", "columns": ["id INTEGER PRIMARY KEY", '"full name" TEXT']} in tables
    assert "person INT REFERENCES people(id)" in tables[0]["columns"]
    assert rows(resident, "SELECT sum(amount), x'00ff' FROM loans") == [
        [0.3, "<2 bytes of binary data>"]
    ]
    assert rows(resident, "SELECT text FROM notes('tea')") == [["green tea"]]
    assert rows(resident, "SELECT value FROM json_each('[1]')") == [[1]]
    assert "no such table" in resident.refused("sql_query", query="SELECT * FROM x")["message"]


def test_sqlite_refuses_every_write_and_every_other_file(resident, books):
    before, other = books.read_bytes(), resident.root / "other.db"
    for query in (
        "DELETE FROM loans",
        "WITH x AS (SELECT 1) UPDATE loans SET amount = 0 RETURNING 1",
        "SELECT 1; DROP TABLE loans",
        "UPDATE sqlite_master SET sql = ''",
        "CREATE TEMP TABLE t (a)",
        "PRAGMA query_only = OFF",
        "PRAGMA journal_mode = WAL",
        f"ATTACH '{other}' AS other",
        f"ATTACH '{resident.home.data}/journal.db' AS journal",
        f"VACUUM INTO '{other}'",
        "SELECT load_extension('x')",
    ):
        code = resident.refused("sql_query", query=query, database="books")["code"]
        assert code in ("denied", "invalid_argument")
    assert (books.read_bytes(), other.exists()) == (before, False)
    own = resident.fails("add", "database", "journal", resident.home.data / "journal.db")
    assert "Equerry's own" in own
    assert "only reads" in resident.fails("grant", "editor", "sql", "--write")


def test_limits(resident, books):
    endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
    assert len(rows(resident, endless.format("i"))) == 100
    wide = resident.read("sql_query", query=endless.format("hex(zeroblob(9999))"), database="books")
    assert (len(wide["rows"]), len(wide["rows"][0][0])) == (50, 2001)
    for query in (endless.format("count(*)"), "SELECT randomblob(1e9)"):
        error = resident.refused("sql_query", query=query, database="books", seconds=0.2)
        assert error["code"] == "too_large"


def test_a_folder_of_csv_files_is_joined_and_followed(resident, books, model):
    (folder := resident.root / "exports").mkdir()
    (folder / "2027 sales.csv").write_text("item,sold\ntea,3\n")
    (folder / "prices.tsv").write_text("item\tprice\ntea\t2.5\n")
    (folder / "empty.csv").touch()
    (folder / "out.csv").symlink_to(resident.root / "passphrase")
    added = resident.json("add", "database", "exports", folder, "--local-only")
    assert "2 tables, read only; empty.csv is empty" in added["found"]
    query = "SELECT sum(sold * price) FROM _2027_sales JOIN prices USING (item)"
    assert rows(resident, query, "exports") == [[7.5]]
    (folder / "prices.tsv").write_text("item\tprice\ntea\t3.5\n")
    assert rows(resident, query, "exports") == [[10.5]]
    deleting = resident.refused("sql_query", query="DELETE FROM prices", database="exports")
    assert deleting["code"] == "denied"
    assert resident.refused("sql_query", query=query)["code"] == "ambiguous"
    assert resident.read("sql_schema")["databases"] == ["books", "exports"]

    resident.add_model(model, "far", "--remote")
    asks = call("sql_query", query=query, database="exports")
    model.play(asks, lambda asked: last_result(asked)["error"]["message"])
    assert resident.ask("Sales?")["answer"] == "No database is named exports. Use books."
    resident.json("remove", "exports")


def table(tmp_path, data):
    (file := tmp_path / "t.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    with (sheet := CsvFiles(str(file))).query("SELECT * FROM t", 5) as found:
        return [found.columns, *map(list, found.rows)], " ".join(sheet.remarks)


@pytest.mark.parametrize(
    "data",
    [
        "who,zip,sum,day\nZoë,01067,1250.5,2027-03-31\nKim,10115,-3,\n",
        '\ufeffwho,zip,sum,day\r\n"Zoë",="01067","$1,250.50",03/31/2027\r\nKim,10115,($3.00)',
        "who;zip;sum;day;\nZoë;01067;1.250,50 €;31.03.2027;\nKim;10115;-3,00 €;;".encode("cp1252"),
        "who\tzip\tsum\tday\rZoë\t01067\t1 250,5\t31/03/2027\rKim\t10115\t3-\t".encode("utf-16"),
        "sep=;\nReport;;;\n\nwho;zip;sum;day\nZoë;01067;1'250.5;2027/3/31\nKim;10115;-3;\nTotal;;1247.5;",
        '# From the bank, today\nwho, zip, sum, day\n"Zoe\u0308" , 01067, 1250.5, '
        "2027-03-31\nKim, 10115, -3,",
    ],
)
def test_a_csv_file_however_it_was_saved(tmp_path, data):
    assert table(tmp_path, data)[0] == [
        ["who", "zip", "sum", "day"],
        ["Zoë", "01067", 1250.5, "2027-03-31"],
        ["Kim", "10115", -3, None],
    ]


@pytest.mark.parametrize(
    ("data", "read", "remark"),
    [
        (
            'a,a,"b""c"\n1,N/A,"x\ny"\n2,3,',
            [["a", "a_2", 'b"c'], [1, None, "x\ny"], [2, 3, None]],
            "",
        ),
        ("tea,1.5\ncake,2\n", [["column1", "column2"], ["tea", 1.5], ["cake", 2]], ""),
        ("```csv\nwho,sum\n,$\nKim\xa0Lee,１.５\n```", [["who", "sum"], ["Kim Lee", 1.5]], "units"),
        ("sum\n1,5\n2,25\n", [["sum"], [1.5], [2.25]], ""),
        ("day\n01/02/2027\n", [["day"], ["01/02/2027"]], "day or the month"),
        ("sum\n$1\n€2\n", [["sum"], ["$1"], ["€2"]], "currencies"),
        ("sum\n1\n2\nsoon\n", [["sum"], ["1"], ["2"], ["soon"]], "'soon'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", [["a", "b"], [1, 2], [6, 7]], "line 3 is left out"),
    ],
)
def test_what_is_unclear_in_one_is_said(tmp_path, data, read, remark):
    found, remarks = table(tmp_path, data)
    assert (found, remark in remarks, bool(remarks)) == (read, True, bool(remark))


@pytest.mark.parametrize("data", [b"", b"PK\x03\x04\0\0", 'a,b\n1,"2\n3,4\n'])
def test_what_is_no_csv_is_refused(tmp_path, data):
    with pytest.raises(EquerryError, match=r"t\.csv (is empty|is neither|has a quotation mark)"):
        table(tmp_path, data)
