"""The rules for addresses, with a stubbed resolver. Only the test's own server is contacted."""

import ipaddress
import socket
import time

import pytest

from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.sources import Host, Web
from capabilities.wire import Setup
from mcp_servers.kit.tools import Call
from mcp_servers.web import permits, transfer
from mcp_servers.web.server import WebServer
from mcp_servers.web.tools import web_fetch
from tests.support.sites import redirect, reply

PRIVATE = [
    *("127.0.0.1", "127.9.9.9", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.0.1", "0.0.0.0"),
    *("100.64.0.1", "224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "ff02::1"),
    *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
]


@pytest.fixture(autouse=True)
def names(monkeypatch, site):
    """What each name resolves to. A connection to anything but the site fails before it is made."""
    known, connect = {"asked": []}, socket.socket.connect

    def resolve(host, port, *_, **__):
        known["asked"].append(host)
        found = known[host]
        return [(0, 0, 0, "", (each, port)) for each in (found() if callable(found) else found)]

    def guarded(self, address):
        assert address == ("127.0.0.1", site.port)
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket.socket, "connect", guarded)
    return known


@pytest.fixture
def _site_is_public(monkeypatch):
    usual = permits.is_public
    monkeypatch.setattr(permits, "is_public", lambda a: str(a) == "127.0.0.1" or usual(a))


class Surfing:
    def __init__(self, folder, key="", **hosts):
        sources = {"web": Web(), **{f"web:{name}": host for name, host in hosts.items()}}
        places = {"data": str(folder), "blobs": str(folder), "zone": "UTC"}
        secrets = dict.fromkeys(sources, key)
        self.server = WebServer(Setup(sources=sources, secrets=secrets, **places))
        self.scope = Scope(read=tuple(sources), change=tuple(sources))

    def fetch(self, url):
        return web_fetch(self.server, Call(self.scope), url)

    def approve(self, change):
        return self.server.apply(Call(self.scope), change.parts[0])


def refusal(attempt, *arguments):
    with pytest.raises(EquerryError) as caught:
        attempt(*arguments)
    assert caught.value.code == "denied"
    return caught.value.message


@pytest.mark.parametrize("address", PRIVATE)
def test_no_yes_and_no_grant_of_a_public_name_opens_a_private_address(tmp_path, names, address):
    web = Surfing(tmp_path, **{"news.example": Host(), "*.wide.example": Host()})
    literal = f"[{address}]" if ":" in address else address
    refusal(web.fetch, f"http://{literal}/")
    change = web.fetch("http://other.example/")
    assert names["asked"] == []
    names |= dict.fromkeys(("other.example", "news.example", "a.wide.example"), (address,))
    refusal(web.approve, change)
    refusal(web.fetch, "http://a.wide.example/")
    assert "--host news.example --private" in refusal(web.fetch, "http://news.example/")


@pytest.mark.parametrize("host", ["2130706433", "0x7f.1", "127.1", "LOCALHOST.", "a.localhost"])
def test_loopback_in_disguise_is_refused_unasked(tmp_path, names, host):
    refusal(Surfing(tmp_path).fetch, f"http://{host}/")
    assert names["asked"] == []


def test_which_addresses_are_public():
    public = ("93.184.215.14", "2606:4700::1111", "::ffff:93.184.215.14", "64:ff9b::5db8:d70e")
    assert all(permits.is_public(ipaddress.ip_address(each)) for each in public)


def test_a_host_at_home_is_reached_if_granted_by_name(tmp_path, names, site):
    hosts = {"nas": Host(), "printer.local": Host(), "wiki.firm.example": Host(private=True)}
    web, site.pages["/"] = Surfing(tmp_path, **hosts), reply("Here")
    names |= dict.fromkeys(hosts, ("127.0.0.1",))
    assert [web.fetch(f"http://{host}:{site.port}").text for host in hosts] == ["Here"] * 3


def test_a_grant_covers_no_name_that_only_looks_like_it(tmp_path):
    web = Surfing(tmp_path, **{"news.example": Host(), "*.wide.example": Host()})
    for host in (
        "news.example.evil.example",
        "fakenews.example",
        "a.news.example",
        "xwide.example",
    ):
        assert isinstance(web.fetch(f"https://{host}/news.example"), Change)


@pytest.mark.usefixtures("_site_is_public")
def test_the_address_that_was_judged_is_the_one_connected_to(tmp_path, names, site):
    answers = iter([("10.0.0.1", "127.0.0.1"), ("10.0.0.1",)])
    names["news.example"], site.pages["/"] = lambda: next(answers), reply("Here")
    web, url = Surfing(tmp_path, **{"news.example": Host()}), f"http://news.example:{site.port}/"
    assert web.fetch(url).text == "Here"
    assert names["asked"] == ["news.example"]
    refusal(web.fetch, url)


@pytest.mark.usefixtures("_site_is_public")
def test_a_yes_covers_one_site_and_redirects_are_judged_again(tmp_path, names, site):
    names |= dict.fromkeys(("new.example", "www.new.example"), ("127.0.0.1",))
    names["inner.example"] = ["192.168.1.1"]
    web, url = Surfing(tmp_path, **{"inner.example": Host()}), f"http://new.example:{site.port}"
    site.pages["/"] = redirect(f"http://www.new.example:{site.port}/home")
    site.pages["/home"], site.pages["/out"] = reply("Home"), redirect("http://third.example/x")
    site.pages["/in"] = redirect("http://inner.example/")
    site.pages["/literal"] = redirect("http://10.0.0.1/")
    assert web.approve(web.fetch(url)).output["text"] == "Home"
    stopped = web.approve(web.fetch(f"{url}/out")).output
    assert (stopped["url"], "did not cover" in stopped["note"]) == ("http://third.example/x", True)
    assert "third.example" not in names["asked"]
    for path in ("/in", "/literal"):
        refusal(web.approve, web.fetch(url + path))


@pytest.mark.usefixtures("_site_is_public")
def test_a_key_is_not_sent_in_the_clear(tmp_path, names, site):
    names["api.example"], site.pages["/"] = ["127.0.0.1"], reply("Who?")
    web = Surfing(tmp_path, "the-key", **{"api.example": Host(key_header="X-Key")})
    web.fetch(f"http://api.example:{site.port}/")
    assert "X-Key" not in site.requests[0].headers


def test_a_reply_that_drips_is_given_up(tmp_path, names, site, monkeypatch):
    monkeypatch.setattr(transfer, "SECONDS", 0.3)
    names["nas"] = ["127.0.0.1"]
    site.pages["/"] = reply(time.sleep(0.02) or b"." for _ in range(10_000))
    with pytest.raises(EquerryError, match="took over"):
        Surfing(tmp_path, nas=Host()).fetch(f"http://nas:{site.port}/")
