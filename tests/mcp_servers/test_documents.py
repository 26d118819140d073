import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import psutil
import pytest

from capabilities.errors import EquerryError
from mcp_servers.kit import documents
from mcp_servers.kit.documents import Limits, Pool, typesetting
from tests.support.cases import each_case, plain
from tests.support.documents import (
    PICTURE,
    STRICT,
    USUAL,
    links,
    odf,
    office,
    paragraph,
    pdf,
    run,
    xlsx,
    xml,
)
from tests.support.owner import eventually

COMPOUND = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504)


def refusal(name, data, *pool):
    with pytest.raises(EquerryError) as caught:
        documents.read(name, data, *pool)
    assert caught.value.message.startswith(f"{name} ")
    return f"{caught.value.code}: {caught.value.message}"


@each_case("files")
def test_the_cases(case):
    text = plain(documents.text_of(case["file"], case["data"]))
    assert all(text.count(plain(part)) == 1 for part in case["text_contains"])


def test_plain_text_stays_line_for_line():
    document = documents.read("a.md", "\r\n\r\n\r\nFu\u0308r  \rﬁx\x0c\n".encode())
    assert document == documents.Document("\n\n\nFür  \nﬁx\x0c\n")
    assert document.place(1) is None


@pytest.mark.parametrize(
    ("text", "encodings"),
    [
        ("Die Stoßdämpfer für die Prüfung. Grüße", "cp1252 mac-roman cp850 utf-16-be utf-32"),
        ("Le café était fermé à côté de l'hôtel.", "cp1252 mac-roman cp850"),
        ("Søren García, Hélène Muñoz, 10m³h", "cp1252"),
        ("Þórður á Ísafirði, það er góður dagur", "cp1252"),
        ("Proszę przesłać fakturę do piątku.", "cp1250 iso8859-2"),
        ("Schůzka je ve čtvrtek, přijďte včas.", "cp1250"),
        ("Yarın toplantı için İstanbul'a gideceğim.", "cp1254"),
        ("Встреча состоится завтра в библиотеке, не опаздывайте.", "cp1251 koi8-r cp866"),
        ("明日の会議は午前十時から始まります。", "cp932 euc-jp iso2022-jp"),
        ("1,2\n" * 20_000 + "Встреча состоится завтра в библиотеке.", "cp1251"),
        ("An export left one stray zero\0 in the middle of this line of text.", "utf-8"),
    ],
    ids=lambda value: value[:12].replace("\n", ""),
)
def test_text_with_no_marker(text, encodings):
    for encoding in encodings.split():
        assert documents.text_of("a.txt", text.encode(encoding)) == text, encoding


def field(step):
    return f"<r><fldChar w:fldCharType='{step}'/></r>"


BOX = f"<txbxContent>{paragraph('Box')}</txbxContent>"
WORD = {
    "a box within a word": (
        f"<p>{run('boat')}<r><AlternateContent><Choice>{BOX}</Choice><Fallback>{BOX}</Fallback>"
        f"</AlternateContent></r>{run('house')}</p>",
        "boathouse\nBox",
    ),
    "only the fallback has text": (
        "<p><AlternateContent><Choice><symEx/></Choice><Fallback><t>☺</t></Fallback>"
        "</AlternateContent></p>",
        "☺",
    ),
    "tracked changes": (
        f"<p><pPr><rPr><del/></rPr></pPr>{run('At ')}<del>{run('9')}</del></p>"
        f"<p><ins>{run('10')}</ins><moveFrom>{run('gone')}</moveFrom></p>"
        f"<tbl><tr><trPr><del/></trPr><tc>{paragraph('gone')}</tc></tr></tbl>",
        "At 10",
    ),
    "nested fields": (
        f"<p>{field('begin')}<r><instrText>IF</instrText></r>{field('begin')}{field('separate')}"
        f"{run('f')}{field('end')}{field('separate')}{run('Ms')}{field('end')}{run(' Kim')}</p>",
        "Ms Kim",
    ),
    "content controls": (
        f"<tbl><tr><tblPrEx/><tc>{paragraph('Name')}</tc><sdt><sdtContent><tc>{paragraph('Kim')}"
        "</tc></sdtContent></sdt></tr></tbl>"
        f"<sdt><sdtPr><showingPlcHdr/></sdtPr><sdtContent>{paragraph('Click')}</sdtContent></sdt>",
        "Name | Kim",
    ),
    "signs and hidden text": (
        "<p><pPr><tabs><tab/></tabs></pPr><r><t>Fu\u0308h\xadrung</t><tab/><t>e</t><noBreakHyphen/>"
        "<t>ﬁle</t></r><r><rPr><vanish/></rPr><t>trap</t></r></p>",
        "Führung\te-file",
    ),
}


@pytest.mark.parametrize("trait", WORD)
def test_word(trait):
    body, text = WORD[trait]
    assert documents.text_of("a.docx", office("document", body)) == text + "\n"


def test_word_gives_what_stands_beside_the_body_once():
    header, note = xml("hdr", paragraph("Club")), xml("footnotes", paragraph("Note"))
    linked = [("header", header), ("header", header), ("footnotes", note), ("aFChunk", "<b>Web")]
    data = office("document", paragraph("Body") + "<altChunk r:id='r4'/>", linked)
    assert documents.text_of("a.DOTM", data).split() == ["Body", "Web", "Note", "Club"]


@pytest.mark.parametrize("family", [USUAL, STRICT], ids=["usual", "strict"])
def test_slides_come_in_the_order_shown(family):
    table = f"<tbl><tr><tc>{paragraph('a')}</tc><tc>{paragraph('b')}</tc></tr></tbl>"
    slides = [table, "", f"<grpSp><sp>{paragraph('First')}</sp></grpSp>"]
    order = "".join(f"<sldId id='25{n}' r:id='r{n}'/>" for n in (3, 2, 1))
    notes = {
        "in/_rels/part3.xml.rels": links(("notesSlide", "../notes.xml")),
        "notes.xml": xml(
            "notes", paragraph("Smile") + "<p><fld type='slidenum'><t>1</t></fld></p>"
        ),
    }
    linked = [("slide", xml("sld", slide, family)) for slide in slides]
    data = office("presentation", f"<sldIdLst>{order}</sldIdLst>", linked, family, notes)
    document = documents.read("a.pptx", data)
    lines = enumerate(document.text.split("\n"), 1)
    placed = [(document.place(number), line) for number, line in lines if line]
    assert (document.unit, placed) == ("slide", [(1, "First"), (1, "Notes: Smile"), (3, "a | b")])


@pytest.mark.parametrize(
    ("stored", "pattern", "shown"),
    [
        ("46455", "dd.mm.yyyy", "2027-03-09"),
        ("46455.395833333336", "[$-407]d/m/yy h:mm", "2027-03-09 09:30"),
        ("0.39583333333333331", "h:mm AM/PM", "09:30"),
        ("1.5", "[h]:mm", "36:00"),
        ("1E+30", "yyyy", "1E+30"),
        ("0.30000000000000004", "General", "0.3"),
        ("129.0", '[Red]0.00 "days"', "129"),
        ("12.5", "0.00 CHF", "12.5"),
        ("0.07", "0%", "7%"),
        ("1067", "00000", "01067"),
    ],
)
def test_excel_numbers(stored, pattern, shown):
    data = xlsx(f"<c s='1'><v>{stored}</v></c>", pattern)
    assert documents.text_of("a.xlsx", data) == f"# Costs\n{shown}\n"


def test_excel_cells():
    cells = (
        "<c t='s'><v>0</v></c><c r='C1' t='inlineStr'><is><t>a_x000D_b</t></is></c>"
        "<c><f>A1*2</f><v/></c><c><f>1+1</f><v>2</v></c><c t='b'><v>1</v></c><c s='2'><v>1</v></c>"
    )
    document = documents.read("a.xlsm", xlsx(cells, settings="<workbookPr date1904='1'/>"))
    assert document.text == "# Costs\nWheelbarrow |  | a b | =A1*2 | 2 | TRUE | 1904-01-02\n"
    assert (document.unit, document.starts) == ("sheet", (1,))


def test_a_zero_that_was_never_calculated_is_not_shown():
    data = xlsx("<c><f>SUM(B:B)</f><v>0</v></c>", settings="<calcPr fullCalcOnLoad='1'/>")
    assert documents.text_of("a.xlsx", data) == "# Costs\n=SUM(B:B)\n"


def test_opendocument_text():
    body = (
        "<text><tracked-changes><p>gone</p></tracked-changes><h>A<s w:c='2'/>b<tab/>c</h>"
        "<list><list-item><p>boat<note><note-citation>1</note-citation><p>Note</p></note>"
        "<span>house</span></p></list-item></list></text>"
    )
    text = documents.text_of("a.odt", odf(body, "<footer><p>Club</p></footer>"))
    assert text == "A  b\tc\nboathouse\nNote\n\nClub\n"


def test_opendocument_sheets_and_slides():
    padding = "<table-cell w:number-columns-repeated='16384'/>"
    sheet = (
        "<spreadsheet><table w:name='T'><table-row><table-cell w:number-columns-repeated='2'>"
        f"<p>x</p></table-cell><table-cell w:date-value='2027-02-01'/>{padding}</table-row>"
        f"<table-row w:number-rows-repeated='1048575'>{padding}</table-row></table></spreadsheet>"
    )
    assert documents.text_of("a.ods", odf(sheet)) == "# T\nx | x | 2027-02-01\n"
    slides = "<presentation><page/><page><frame><p>Two</p></frame></page></presentation>"
    assert documents.read("a.odp", odf(slides)).starts == (1, 3)


def test_pdf_pages_and_scans():
    document = documents.read("a.pdf", pdf(["a", "b"], [], [PICTURE], [PICTURE], ["z"]))
    assert (document.unit, len(document.starts)) == ("page", 5)
    assert [document.place(document.text.split("\n").index(s) + 1) for s in "abz"] == [1, 1, 5]
    assert document.note == "Pages 3 and 4 have no text; they may be scans."
    stamped = documents.read("a.pdf", pdf([PICTURE, "Scanned with an app"]))
    assert stamped.note == "Page 1 has little or no text; it may be a scan."


def test_pdf_forms_comments_and_broken_words():
    marks = [
        {"Subtype": "/Widget", "Parent": {"T": "Name", "V": "Jürgen"}},
        {"Subtype": "/Widget", "T": "Member", "V": "/Off"},
        {"Subtype": "/FreeText", "Contents": "Paid"},
    ]
    data = pdf(["Your certi-", "ficate is here"], marks=marks, password="")
    assert documents.text_of("a", data) == "Your certificate\nis here\nName: Jürgen\nPaid\n"


@pytest.mark.parametrize(
    ("printed", "text"),
    [
        ("Einwoh\xad\nner, Mel\xadde, 2027\xad03", "Einwohner,\nMelde, 2027-03"),
        ("well-\nknown E-\nMail Baden-\nWürttemberg", "well-known\nE-Mail\nBaden-Württemberg\n"),
        ("Ein-\nund Ausgang, 10-\n12, so -\nthen", "Ein-\nund Ausgang, 10-\n12, so -\nthen"),
        ("co-op, co-\nop at kim@my-\nhost.test", "co-op, co-op\nat kim@my-host.test\n"),
        ("f¨ ur M¨uller, caf´e, na¨ıve, Fran¸cois", "für Müller, café, naïve, François"),
        ("Ba¨ume fu¨r Ko \u0308ln", "Bäume für Köln"),
        ("geht´s, `echo` it", "geht´s, `echo` it"),
    ],
)
def test_typesetting_is_undone(printed, text):
    assert typesetting.undone([printed]) == [text]


@pytest.mark.parametrize(
    ("name", "data", "text"),
    [
        ("a.html", b"<meta charset=koi8-r><title>A &amp; B</title><p>\xc4\xc1", "A & B\n\nда\n"),
        ("a.eml", b"From: a@x.test\nSubject: Hi\n\nText", "From: a@x.test\nSubject: Hi\n\nText\n"),
        ("bank.xls", b"<table><tr><td>Rent<td>900", "Rent | 900\n"),
        ("bank.xls", b"Rent\t900\n", "Rent\t900\n"),
        ("renamed.doc", office("document", paragraph("New")), "New\n"),
        ("blank.docx", office("document", "<p/>"), ""),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[-5:] else "",
)
def test_other_formats_and_names_that_lie(name, data, text):
    assert documents.text_of(name, data) == text


REFUSED = {
    "locked.pdf": (pdf(["x"], password="secret"), "locked with a password"),
    "locked.xlsx": (COMPOUND + "EncryptedPackage".encode("utf-16-le"), "locked with a password"),
    "locked.odt": (odf("", manifest="<e><encryption-data/></e>"), "locked with a password"),
    "scan.pdf": (pdf([PICTURE]), "may be a scan"),
    "scan.docx": (office("document", "<p/>", [("image", "")]), "may be a scan"),
    "scan.odt": (odf("<text><p><frame><image/></frame></p></text>"), "may be a scan"),
    "scan.jpg": (b"\xff\xd8\xff", "is a picture"),
    "old.doc": (COMPOUND, "save a copy as .docx"),
    "old.ppt": (COMPOUND, "save a copy as .pptx"),
    "cut.docx": (office("document", "")[:200], "damaged"),
    "cut.pdf": (b"%PDF-1.7\n1 0 obj", "damaged"),
    "empty.pptx": (b"", "is empty"),
    "program": (b"\x7fELF\x02\x01\x01" + bytes(99), "is not text"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_with_no_text_says_why(name):
    data, reason = REFUSED[name]
    said = refusal(name, data)
    assert said.startswith("invalid_argument")
    assert reason in said


def test_which_names_take_plain_text():
    assert all(map(documents.is_binary_format, ["a.PDF", "a.pptx", "a.odt", "a.xls"]))
    assert not any(map(documents.is_binary_format, ["a.html", "a.csv", "graph.dot", "Makefile"]))


@pytest.fixture(scope="module")
def heavy():
    """A few kilobytes that take many seconds and hundreds of megabytes."""
    return office("document", "<p><r/></p>" * 3_000_000)


def workers(parent=None):
    found = set()
    for child in psutil.Process(parent).children():
        with suppress(psutil.Error):
            found |= {child} if "mcp_servers.kit.documents.worker" in child.cmdline() else set()
    return found


soon = partial(eventually, seconds=20)


def works(pool):
    return documents.read("a.docx", office("document", paragraph("x")), pool).text == "x\n"


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"seconds": 1}, "takes more than 1 seconds"),
        ({"memory_bytes": 120_000_000}, "needs more than 120 MB"),
        ({"unpacked_bytes": 2_000_000}, "unpacks to more than 2 MB"),
    ],
)
def test_a_file_over_a_limit_stops_nothing(limit, reason, heavy):
    pool = Pool(Limits(**limit, idle_seconds=1))
    assert refusal("a.docx", heavy, pool).startswith(f"too_large: a.docx {reason}")
    assert works(pool)


def test_long_text_is_cut_and_says_so():
    pool = Pool(Limits(characters=5, idle_seconds=1))
    document = documents.read("a.pdf", pdf(["abc"], ["defg"], ["h"]), pool)
    assert (document.text, document.starts) == ("abc\n\nde\n", (1, 3))
    assert "first 5 characters" in document.note


def test_a_slow_file_does_not_hold_up_the_next_and_a_crash_spoils_only_itself(heavy):
    pool, before = Pool(Limits(idle_seconds=1)), workers()
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(refusal, "a.docx", heavy, pool)
        [busy] = soon(lambda: workers() - before)
        soon(lambda: busy.memory_info().rss > 60_000_000)
        assert all(threads.map(works, [pool] * 20))
        assert len(workers() - before) == 2
        busy.kill()
        assert "damaged" in slow.result()
    assert works(pool)


def test_a_worker_outlives_its_thread_leaves_when_idle_and_is_replaced():
    pool, before = Pool(Limits(idle_seconds=1)), workers()
    with ThreadPoolExecutor() as threads:
        assert threads.submit(works, pool).result()
    [worker] = workers() - before
    assert works(pool)
    assert workers() - before == {worker}
    soon(lambda: not worker.is_running())
    assert works(pool)


def test_a_busy_worker_dies_with_its_parent(heavy, tmp_path):
    (tmp_path / "a.docx").write_bytes(heavy)
    code = "from mcp_servers.kit.documents import read; read('a.docx', open('a.docx', 'rb').read())"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as parent:
        [worker] = soon(lambda: workers(parent.pid))
        soon(lambda: worker.memory_info().rss > 60_000_000)
        parent.kill()
    killed = time.monotonic()
    with suppress(psutil.NoSuchProcess):
        soon(lambda: worker.status() == psutil.STATUS_ZOMBIE)
    assert time.monotonic() - killed < 3


@pytest.mark.parametrize("program", ["/no/such/python", "/usr/bin/false"])
def test_a_worker_that_cannot_start_is_not_the_files_fault(program, monkeypatch):
    monkeypatch.setattr(sys, "executable", program)
    assert refusal("a.html", b"x", Pool(Limits())).startswith("unavailable")
