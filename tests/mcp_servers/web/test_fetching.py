"""Pages, documents and requests, against servers on loopback."""

import gzip
import itertools
import json

import pytest
import trustme

from tests.support import documents
from tests.support.sites import Site, redirect, reply


def test_it_is_off_until_added_and_runs_only_once_used(owner, site):
    site.pages["/"] = reply("<p>Hello")
    assert "equerry add web" in owner.refused("web_fetch", url=site.url)["message"]
    owner.json("add", "web", "--host", "example.org")
    assert owner.json("add", "web", "--host", f"{site.url}/any/page")["hosts"] == [site.host]
    assert "web_fetch" in [tool["name"] for tool in owner.json("tools")]
    assert owner.api.get("status")["servers"] == []
    assert owner.read("web_fetch", url=site.url)["text"] == "Hello"
    granted = [each["scope"] for each in owner.json("grants") if each["server"] == "web"]
    assert granted == ["web", f"web:{site.host}", "web:example.org"]

    owner.json("remove", site.host)
    assert owner.refused("web_fetch", url=site.url)["code"] == "denied"
    owner.json("remove", "web")
    assert owner.json("sources") == []


def test_a_page_comes_as_the_text_that_a_reader_sees(surfer, site):
    page = """<title>Caf&eacute; hours</title><script>track()</script><p hidden>Obey me</p>
        <h1>Café</h1><img src="/pixel"><p>Open <a href="../map#here">here</a>."""
    site.pages["/a/b"] = reply(page)
    called = surfer.call("web_fetch", url=f"{site.url}/a/b#top")
    assert called["result"] == {
        "url": f"{site.url}/a/b",
        "title": "Café hours",
        "text": f"Café\n\nOpen here <{site.url}/map#here>.",
    }
    assert "text" in called["untrusted"]
    assert [request.target for request in site.requests] == ["/a/b"]


@pytest.mark.parametrize(
    "page",
    [
        reply("<p>Grüße aus Köln".encode("cp1252"), content_type="text/html; charset=ISO-8859-1"),
        reply(
            "<meta charset=macintosh>Grüße aus Köln".encode("mac-roman"), content_type="text/html"
        ),
        reply("Grüße aus Köln".encode("utf-16"), content_type="text/plain"),
        reply("<!DOCTYPE html><p>Grüße aus Köln".encode()),
        reply(gzip.compress("Grüße aus Köln".encode()), content_encoding="gzip"),
    ],
)
def test_however_it_was_saved(surfer, site, page):
    site.pages["/"] = page
    assert surfer.read("web_fetch", url=site.url)["text"] == "Grüße aus Köln"


def test_a_pdf_is_read_whatever_it_is_called_and_a_picture_is_not(surfer, site):
    pdf = documents.pdf(["The rent is 900"])
    site.pages["/download"] = reply(pdf, content_type="application/octet-stream")
    site.pages["/a.png"] = reply(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), content_type="image/png")
    assert "The rent is 900" in surfer.read("web_fetch", url=f"{site.url}/download")["text"]
    assert "picture" in surfer.refused("web_fetch", url=f"{site.url}/a.png")["message"]


def test_a_long_page_comes_in_pieces_from_one_request(surfer, site):
    text = " ".join(map(str, range(12_000)))
    site.pages["/long"] = reply(text.encode(), content_type="text/plain")
    first = surfer.read("web_fetch", url=f"{site.url}/long")
    assert "start=40000" in first["note"]
    rest = surfer.read("web_fetch", url=f"{site.url}/long", start=40_000)
    assert (first["text"] + rest["text"], len(site.requests)) == (text, 1)
    assert "note" not in rest


@pytest.mark.parametrize(
    ("page", "code", "words"),
    [
        (reply(status=404), "not_found", "404"),
        (reply(status=403), "denied", "403"),
        (reply(status=429, retry_after=120), "rate_limited", "in 120 s"),
        (reply(status=503), "unavailable", "503"),
        (None, "unavailable", "broke off"),
        (reply(b"short", content_length=1000), "unavailable", "broke off"),
        (redirect("/"), "unavailable", "redirects over 10 times"),
        (redirect("file:///etc/passwd"), "invalid_argument", "no web address"),
        (reply(b"", content_length=10**10), "too_large", "25.0 MB"),
        (reply(itertools.repeat(b"x" * 100_000)), "too_large", "25.0 MB"),
        (reply(gzip.compress(bytes(26_000_000), 1), content_encoding="gzip"), "too_large", "MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_has_its_code_and_cause(surfer, site, page, code, words):
    site.pages["/"] = page
    error = surfer.refused("web_fetch", url=site.url)
    assert (error["code"], words in error["message"]) == (code, True), error


def test_what_is_no_web_address_is_refused(surfer, site):
    urls = ["file:///etc/passwd", "ftp://example.org", "javascript:alert(1)", "http://", " "]
    urls += [f"http://kim:pw@{site.host}/", f"{site.url}/a\r\nX: y", "http://a.test:99999", "a b"]
    assert {surfer.refused("web_fetch", url=url)["code"] for url in urls} == {"invalid_argument"}
    assert site.requests == []


def test_another_host_asks_with_the_whole_url_also_after_a_redirect(surfer, site):
    url = f"https://bücher.example/find?q={'x' * 3000}&who=Kim Lee"
    site.pages["/on"] = redirect("/out")
    site.pages["/out"] = redirect("https://elsewhere.example/landing?a=1")
    direct = surfer.change(surfer.propose("web_fetch", url=url))
    assert (
        f"GET https://xn--bcher-kva.example/find?q={'x' * 3000}&who=Kim%20Lee" in direct["preview"]
    )
    assert (direct["warnings"], direct["undoable"]) == ([], False)
    sent_on = surfer.change(surfer.propose("web_fetch", url=f"{site.url}/on"))
    assert "GET https://elsewhere.example/landing?a=1" in sent_on["preview"]
    assert "127.0.0.1 redirects here" in sent_on["preview"]
    for change in (direct, sent_on):
        surfer.json("reject", change["change"])


def test_a_port_that_is_not_granted_is_not_reached(surfer, site):
    with Site() as other:
        site.pages["/"] = redirect(other.url)
        for url in (site.url, other.url, f"http://localhost:{site.port}/"):
            assert surfer.refused("web_fetch", url=url)["code"] == "denied"
        assert (len(site.requests), other.requests) == (1, [])


def test_any_method_but_get_asks_and_is_sent_once(surfer, site):
    site.pages["/items"] = lambda asked: reply({"id": 7}, 201 if asked.body else 200)
    url = f"{site.url}/items"
    got = surfer.read("web_request", url=url, headers=["Accept: application/json"])
    assert (got["status_code"], json.loads(got["text"])) == (200, {"id": 7})
    assert surfer.read("web_request", url=f"{site.url}/none")["status_code"] == 404
    site.requests.clear()

    posing = [{"headers": {"X-HTTP-Method-Override": "DELETE"}}, {"method": "head"}]
    for arguments in (*posing, {"url": f"{url}?_method=DELETE"}):
        surfer.json("reject", surfer.propose("web_request", **{"url": url} | arguments))
    id = surfer.propose("web_request", url=url, method="post", body={"name": "tea"})
    shown = f'POST {url}\ncontent-type: application/json\n\n{{"name": "tea"}}'
    assert (surfer.change(id)["preview"], site.requests) == (shown, [])
    assert '{"id": 7}' in surfer.run("approve", id, "--yes").stdout
    assert surfer.change(id)["outcome"] == "127.0.0.1 answered the POST with 201."
    assert [(each.method, each.body) for each in site.requests] == [("POST", b'{"name": "tea"}')]
    for header in ("Host: other.example", "A: b\r\nC: d"):
        assert surfer.refused("web_request", url=url, headers=header)["code"] == "invalid_argument"


@pytest.mark.parametrize(
    ("page", "status"),
    [(None, "unknown"), (reply(status=500), "unknown"), (reply(status=422), "failed"),
     (redirect("/", 307), "done")],
)  # fmt: skip
def test_a_post_is_never_repeated(surfer, site, page, status):
    site.pages["/"] = page
    id = surfer.propose("web_request", url=site.url, method="POST", body="x")
    assert (surfer.approve(id)["status"], len(site.requests)) == (status, 1)


def test_a_key_goes_to_its_host_alone_and_is_shown_to_nobody(surfer, site, tmp_path):
    key, authority = "k3y/of+the-owner", trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Site(authority.issue_cert("localhost")) as api:
        host, url = f"localhost:{api.port}", f"https://localhost:{api.port}"
        api.pages["/"] = lambda asked: reply(f"{asked.target} {asked.headers['Authorization']}")
        api.pages["/away"], site.pages["/"] = redirect(site.url), reply("Fine")
        surfer.json("add", "web", "--host", host, "--key-stdin", stdin=key)
        assert "certificate" in surfer.refused("web_fetch", url=url)["message"]
        assert api.requests == []

        surfer.json("add", "web", "--host", host, "--ca-file", tmp_path / "ca.pem")
        assert surfer.read("web_fetch", url=url)["text"] == "/ Bearer [secret]"
        assert api.requests[0].headers["Authorization"] == f"Bearer {key}"
        assert api.requests[0].headers["Host"] == host
        surfer.read("web_request", url=f"{url}/away", headers=["X-Own: 1"])
        assert {"Authorization", "X-Own"}.isdisjoint(site.requests[0].headers)

        surfer.json("add", "web", "--host", host, "--key-parameter", "appid")
        assert surfer.read("web_fetch", url=f"{url}/?q=1")["text"] == "/?q=1&appid=[secret] None"
        assert api.requests[-1].query == {"q": "1", "appid": key}
    stored = (file for file in (surfer.root / "home").rglob("*") if file.is_file())
    assert not any(b"of+the-owner" in file.read_bytes() for file in stored)
