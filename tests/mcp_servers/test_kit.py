import asyncio
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from mcp_servers.kit import decoding, markup, mime, words
from mcp_servers.kit.index import Filter, Index, Item, Passage


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_server_reached_without_the_gate_lists_its_tools_and_does_nothing(mode):
    async def use():
        files = StdioServerParameters(command=sys.executable, args=["-m", "mcp_servers.files"])
        async with Client(files, mode=mode) as client:
            listed = await client.list_tools()
            return listed.tools, [
                await client.call_tool(n, {}) for n in ("files_list", "equerry_apply")
            ]

    tools, results = asyncio.run(use())
    assert {t.name for t in tools if t.annotations.read_only_hint} == {
        "files_list",
        "files_search",
        "files_read",
        "files_grep",
    }
    assert len(tools) == 13
    assert all(result.is_error and "no scope" in result.content[0].text for result in results)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    file = tmp_path_factory.mktemp("index") / "a.index"
    file.write_bytes(b"a damaged index is rebuilt" * 100)
    index = Index(file)
    with index.writing() as writer:
        writer.put(Item("a", "1", "", 0, [Passage("gone")]))
        writer.put(
            Item("a", "2", "", 0, [Passage("x"), Passage("Don't follow-up p7@example.test", 9)])
        )
        writer.put(Item("b", "1", "Café", 0, [Passage("Running shoes")]))
    return index


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("p7@example.test", [("a", 9)]),
        ("don't", [("a", 9)]),
        ("follow-up", [("a", 9)]),
        ("CAFE run", [("b", 1)]),
        ("gone", []),
        ("shoes NOT cafe", []),
    ],
)
def test_search(query, found, index):
    hits = [
        index.at(passage) for *_, passage in index.ranking(words.queries(query)[0], Filter(), 5)
    ]
    assert [(hit.id, hit.passage.line) for hit in hits] == found


@given(st.text(st.sampled_from('"*:^()-+{} \0\nabORNEAR\u0301'), max_size=12))
def test_query_syntax_stays_text(index, query):
    assert all(index.count(match) <= 2 for match in words.queries(query))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(
            ("Grüße, 5 €\r\nzwei", e)
            for e in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")
        ),
        ("Привет! Встреча состоится завтра в библиотеке, не опаздывайте.", "cp1251"),
        ("明日の会議は午前十時から始まります。よろしくお願いします。", "cp932"),
    ],
)
def test_text_however_it_was_saved(text, encoding):
    assert decoding.read_saved(text.encode(encoding)).text == text.replace("\r", "")


def test_html_as_a_reader_sees_it():
    html = """<style>p {}</style><![if word]><div style="display: none"><div>a</div>trap</div>
    <p>Pay <b>no</b>w: <a href="https://pay.test/">here</a></p><table><tr><td>1<td>2<tr><td>3"""
    assert markup.html_text(html) == "Pay now: here <https://pay.test/>\n\n1 | 2\n3"


def test_hidden_text_ends_where_a_browser_ends_it():
    html = "<table><tr><td><span style='display:none'>teaser</td></tr></table><p hidden>trap<p>Body"
    assert markup.html_text(html) == "Body"


def test_flowed_and_named_inline_text():
    head = b'Content-Type: text/plain; format=flowed; delsp=yes; name="a.txt"\n\n'
    mail = mime.parse(head + b"See https://x.test/lo \nng now\n")
    assert (mail.body, mail.attachments[0].name) == ("See https://x.test/long now", "a.txt")


def test_a_stray_byte_spoils_only_itself():
    assert decoding.read_saved("Grüße ".encode() + b"\xff").text == "Grüße \ufffd"


MAIL_PIECES = [
    b"From: =?utf-8?b?w6?= <a@b>, (\n",
    b"Subject: \xff =?x?q?=F?= =?utf-16?b?2A==?=\n",
    b"Date: Mon, 99 Foo 99999 25:61 +9999\n",
    b'Content-Type: multipart/alternative; boundary="b"\n',
    b"Content-Type: message/rfc822\n",
    b"Content-Type: text/html; charset=hex; name*=x'y'%ff\n",
    b"Content-Transfer-Encoding: base64\n",
    b"\n",
    b"--b\n",
    b"<p>\xe9<![\n",
]


@given(st.lists(st.sampled_from(MAIL_PIECES), max_size=12).map(b"".join))
def test_any_broken_mail_gives_valid_text(raw):
    text = mime.parse(raw).as_text()
    assert text.encode().decode() == text
