"""Makes a request if the grants allow it, or once the owner has; and judges each redirect anew."""

from collections.abc import Callable

from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.sources import Host, Web, require_sendable
from capabilities.wire import Probe, Setup
from mcp_servers.kit import tls
from mcp_servers.kit.server import Server
from mcp_servers.kit.tools import Answer, Call
from mcp_servers.web import asking, pages, permits, searching, transfer, weather, wikipedia
from mcp_servers.web.request import Reply, Request, whole_url

MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)


class _Detour(Exception):
    """A redirect leads to where nothing may go without a yes."""

    def __init__(self, request: Request, sent_on_by: str) -> None:
        self.request, self.sent_on_by = request, sent_on_by


class WebServer(Server):
    cites_always = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.shelf = pages.Shelf()

    def settings(self, call: Call) -> Web:
        return permits.services(self.setup, call.scope)

    def probe(self, probe: Probe) -> str:
        """Only a search engine of the owner's choice is tried, so that all else works offline."""
        source = probe.source
        assert isinstance(source, Web | Host)
        if source.ca_file:
            tls.context(source.ca_file)
        require_sendable(probe.secret, "key")
        keyed = source.has_key if isinstance(source, Host) else source.search == "brave"
        if keyed and not probe.secret:
            raise EquerryError("invalid_argument", "It needs a key. Pass it with --key-stdin.")
        if isinstance(source, Host):
            return "it is read without asking" + ", with your key" * keyed
        if source.search != "duckduckgo":
            request = searching.request(source, "weather", 1)
            permit = permits.for_service(source, probe.secret, request)
            searching.read(request, transfer.send(request, permit, transfer.deadline()))
        return f"search by {searching.NAMES[source.search]}; a host that is not granted asks first"

    def settle(self, call: Call, request: Request) -> Answer | Change:
        permit = permits.for_request(self.setup, call.scope, request)
        if call.situation.redrawn or asking.is_needed(request, permit, call.situation):
            return asking.change(request, permit, call.situation)
        try:
            return self._answer(call, request, call.situation.space, approved=False)
        except _Detour as detour:
            permit = permits.for_request(self.setup, call.scope, detour.request)
            return asking.change(detour.request, permit, call.situation, detour.sent_on_by)

    def apply(self, call: Call, part: Part) -> Receipt:
        request = Request(**part.payload["request"])
        host, reads = request.site.host, request.access == "read"
        try:
            answer = self._answer(call, request, part.payload["space"], approved=True)
        except _Detour as detour:
            note = "It redirects to this URL, which the yes did not cover. Fetch that next."
            answer = pages.Page(url=detour.request.url, text=detour.request.url, note=note)
        except transfer.Unanswered as error:
            if reads:
                raise
            return Receipt(
                status="unknown", text=f"{self.check(call, part).text} ({error.message})"
            )
        output = answer.model_dump(mode="json", exclude_none=True)
        output["output"] = "\n".join(filter(None, (answer.words(), answer.note)))
        if reads:
            return Receipt(status="done", text=f"Fetched from {host}.", output=output)
        code = output["status_code"]
        return Receipt(
            # A server may fail after it has acted.
            status="done" if code < 400 else "failed" if code < 500 else "unknown",
            text=f"{host} answered the {request.method} with {code}.",
            output=output,
        )

    def check(self, call: Call, part: Part) -> Receipt:
        if part.access == "read":
            return Receipt(status="failed", text="The fetch was interrupted. Ask for it again.")
        host = Request(**part.payload["request"]).site.host
        text = (
            f"It is not known whether {host} acted on the request. Look there before repeating it."
        )
        return Receipt(status="unknown", text=text)

    def _answer(self, call: Call, request: Request, space: str, *, approved: bool) -> Answer:
        get = self._getter(call, approved=approved)
        reply = get(request)
        if request.purpose == "raw":
            return pages.raw(reply)
        if request.purpose == "page":
            page = pages.read(reply)
            self.shelf.keep(space, request.url, page, call.cited)
            return page.piece(request.options.get("start", 0))
        try:
            if request.purpose == "weather":
                return weather.read(request, reply, get)
            if request.purpose == "search":
                return searching.read(request, reply)
            return wikipedia.read(request, reply)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise EquerryError(
                "unavailable", f"The reply of {reply.host} was not as expected. Try again later."
            ) from None

    def _getter(self, call: Call, *, approved: bool) -> Callable[[Request], Reply]:
        until = transfer.deadline()

        def get(first: Request) -> Reply:
            request, permit = first, permits.for_request(self.setup, call.scope, first)
            for _ in range(MAX_REDIRECTS + 1):
                call.cited.add(permit.source)
                reply = transfer.send(request, permit, until)
                place = reply.headers.get("location") if reply.status in _REDIRECTS else None
                if not place or first.access != "read":
                    return reply
                request = _redirected(request, place)
                near = _is_near(first, request)
                if first.is_service and not near:
                    return reply
                permit = permits.for_request(self.setup, call.scope, request)
                # The gate knows only the sources that the approved part named.
                unmarked = approved and self._is_private(permit) and permit.source not in call.cited
                asks = asking.is_needed(request, permit, call.situation) and not near
                if asks or unmarked or request.access != "read":
                    raise _Detour(request, reply.host)
            raise EquerryError(
                "unavailable",
                f"{first.site.host} redirects over {MAX_REDIRECTS} times. Use another source.",
            )

        return get

    def _is_private(self, permit: permits.Permit) -> bool:
        return bool(permit.key) or self.setup.sources[permit.source].local_only


def _redirected(request: Request, place: str) -> Request:
    """The caller's headers were meant for one host."""
    moved = request.model_copy(update={"url": whole_url(place, request.url)})
    return moved if moved.site == request.site else moved.model_copy(update={"headers": {}})


def _is_near(first: Request, other: Request) -> bool:
    """On the same site, with or without `www.`, or at its encrypted port."""
    one, two = first.site, other.site
    same = one.host.removeprefix("www.") == two.host.removeprefix("www.")
    return same and two.port in (one.port, 443)
