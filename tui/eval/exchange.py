"""Stands in for Twilio while a desk is tested, so that no test reaches anybody."""

import base64
import hmac
import json
import secrets
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qs, urlencode, urlsplit
from xml.etree import ElementTree

from assistant.client import Client

_PUBLIC, _LINE = "https://desk.invalid", "line"


class _Api(BaseHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        return

    def do_GET(self) -> None:
        (number,) = parse_qs(urlsplit(self.path).query)["PhoneNumber"]
        self._answer({"incoming_phone_numbers": [{"phone_number": number}]})

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self._answer({"sid": f"SM{secrets.token_hex(16)}"})

    def _answer(self, value: object) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


class Exchange:
    """Gives a daemon a line with this number, and plays its callers through the real webhook."""

    def __init__(self, client: Client, number: str) -> None:
        self._client, self._number, self._token = client, number, secrets.token_hex(16)

    def __enter__(self) -> Self:
        self._api = ThreadingHTTPServer(("127.0.0.1", 0), _Api)
        threading.Thread(target=self._api.serve_forever, args=[0.05], daemon=True).start()
        line = {"kind": "twilio", "number": self._number, "account": "AC" + "0" * 32}
        line["api"] = f"http://127.0.0.1:{self._api.server_port}"
        self._client.post("sources", name=_LINE, source=line, secret=self._token)
        self._host = urlsplit(
            self._client.post("webhooks", "start", url=_PUBLIC)["listening"]
        ).netloc
        return self

    def __exit__(self, *_: object) -> None:
        self._api.shutdown()
        self._api.server_close()

    def text(self, sender: str, text: str) -> None:
        form = {"From": sender, "Body": text, "MessageSid": secrets.token_hex(16)}
        self._post(f"{_PUBLIC}/twilio/{_LINE}/sms", form)

    def speak(self, sender: str, call: str, url: str | None, text: str = "") -> str | None:
        """With no `url`, it rings. Gives that of the next turn, unless the desk's part is over."""
        form = {"From": sender, "CallSid": call} | ({"SpeechResult": text} if text else {})
        answer = self._post(url or f"{_PUBLIC}/twilio/{_LINE}/voice", form)
        while later := answer.findtext("Redirect"):
            answer = self._post(later, {"From": sender, "CallSid": call})
        return next((gather.get("action") for gather in answer.iter("Gather")), None)

    def _post(self, url: str, given: dict[str, str]) -> ElementTree.Element:
        form = sorted({"To": self._number, **given}.items())
        signed = url + "".join(name + value for name, value in form)
        signature = base64.b64encode(hmac.digest(self._token.encode(), signed.encode(), "sha1"))
        connection = HTTPConnection(self._host, timeout=30)
        try:
            headers = {"X-Twilio-Signature": signature.decode()}
            connection.request("POST", url.removeprefix(_PUBLIC), urlencode(form), headers)
            return ElementTree.fromstring(connection.getresponse().read())
        finally:
            connection.close()
