"""Fakes of Twilio and of WhatsApp's Cloud API, from their documentation. Each takes messages as its
API does, and delivers signed webhooks."""

import base64
import hmac
import json
import re
import time
import uuid
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode
from xml.etree import ElementTree

import httpx

from tests.support.owner import eventually
from tests.support.sites import Site, reply

PUBLIC = "https://desk.example.test/hooks"
NUMBER = "+447700900100"
ACCOUNT, AUTH_TOKEN = "AC" + "1f" * 16, "a-twilio-auth-token-of-some-length"
PHONE_ID, ACCESS_TOKEN, APP_SECRET = "10655", "EAAG-an-access-token-of-length", "an-app-secret-0123"

_http = httpx.Client(trust_env=False, verify=False, timeout=60)


class Provider(Site):
    def __init__(self):
        super().__init__()
        # The replies that come before a proper one. None closes the connection.
        self.faults, self.sent = [], []

    def listen(self, owner):
        self.hooks = owner.api.post("webhooks", "start", url=PUBLIC)["listening"]

    def post(self, url, content, headers):
        """As the owner's tunnel would."""
        return _http.post(url.replace(PUBLIC, self.hooks), content=content, headers=headers)

    def texts(self, to):
        return [each.text for each in self.sent if each.to == to]

    def gets(self, to, count=1):
        """The text with this number among those to them, once it has been sent."""
        return eventually(lambda: self.texts(to)[count - 1 :])[0]


def twilio_error(status, code, message):
    return reply({"code": code, "message": message, "status": status}, status)


def twilio_signature(url, form, token=AUTH_TOKEN):
    signed = url + "".join(name + form[name] for name in sorted(form))
    return base64.b64encode(hmac.digest(token.encode(), signed.encode(), "sha1")).decode()


class Twilio(Provider):
    def __init__(self):
        super().__init__()
        self.lines, self.stopped = {}, set()

    def add_to(self, owner, name="office", number=NUMBER, *flags):
        self.lines[number] = name
        given = ["--number", number, "--account", ACCOUNT, "--api", self.url, *flags]
        owner.json("add", "twilio", name, *given, "--token-stdin", stdin=AUTH_TOKEN)
        self.listen(owner)

    def answer(self, request):
        expected = base64.b64encode(f"{ACCOUNT}:{AUTH_TOKEN}".encode()).decode()
        if request.headers["Authorization"] != f"Basic {expected}":
            return twilio_error(401, 20003, "Authenticate")
        resource = request.path.removeprefix(f"/2010-04-01/Accounts/{ACCOUNT}/")
        if resource == "IncomingPhoneNumbers.json":
            able = {"sms": True, "voice": True}
            found = [n for n in self.lines if n == request.query["PhoneNumber"]]
            numbers = [{"phone_number": n, "capabilities": able} for n in found]
            return reply({"incoming_phone_numbers": numbers})
        assert (request.method, resource) == ("POST", "Messages.json")
        if self.faults:
            return fault(request) if callable(fault := self.faults.pop(0)) else fault
        form, sid = dict(parse_qsl(request.body.decode())), f"SM{uuid.uuid4().hex}"
        if form["To"] in self.stopped:
            return twilio_error(400, 21610, "Attempt to send to unsubscribed recipient")
        if len(form["Body"]) > 1600:
            return twilio_error(400, 21617, "The concatenated message body exceeds the limit")
        self.sent.append(SimpleNamespace(to=form["To"], text=form["Body"], form=form, sid=sid))
        return reply({"sid": sid, "status": "queued", "error_code": None}, 201)

    def deliver(self, url, form, signature=None):
        signature = twilio_signature(url, form) if signature is None else signature
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        headers |= {"X-Twilio-Signature": signature} if signature else {}
        return self.post(url, urlencode(form), headers)

    def url_of(self, what, to=NUMBER):
        return f"{PUBLIC}/twilio/{self.lines[to]}/{what}"

    def form(self, sender, text, to=NUMBER, **more):
        ids = {"MessageSid": f"SM{uuid.uuid4().hex}", "AccountSid": ACCOUNT}
        return {**ids, "From": sender, "To": to, "Body": text, "NumMedia": "0", **more}

    def writes(self, sender, text, to=NUMBER, **more):
        answer = self.deliver(self.url_of("sms", to), self.form(sender, text, to, **more))
        assert (answer.status_code, ElementTree.fromstring(answer.text).tag) == (200, "Response")

    def asks(self, sender, text, to=NUMBER):
        """The next text that they get."""
        before = len(self.texts(sender))
        self.writes(sender, text, to)
        return self.gets(sender, before + 1)


class Call:
    """Follows TwiML as Twilio does. `heard` has all that was said since the caller last spoke."""

    def __init__(self, twilio, sender, to=NUMBER):
        self._twilio = twilio
        self._form = {"CallSid": f"CA{uuid.uuid4().hex}", "From": sender, "To": to}
        self.silences = []
        self._follow(twilio.url_of("voice", to), {"CallStatus": "ringing"})

    def _follow(self, url, given):
        self.heard, self.request = [], (url, self._form | given)
        while url:
            started = time.monotonic()
            answer = self._twilio.deliver(url, self._form | given)
            self.silences.append(time.monotonic() - started)
            assert answer.headers["content-type"].startswith("text/xml"), answer.text
            verbs = ElementTree.fromstring(answer.text)
            self.heard += [each.text for each in verbs.iter("Say")]
            self.verb, url, given = verbs[-1], verbs.findtext("Redirect"), {}
        return self.last

    @property
    def last(self):
        return self.heard[-1] if self.heard else ""

    def says(self, text):
        assert self.verb.tag == "Gather", self.heard
        key = "Digits" if text.isdigit() else "SpeechResult"
        return self._follow(self.verb.get("action"), {key: text} if text else {})

    def dial_ends(self, status):
        assert self.verb.tag == "Dial", self.heard
        return self._follow(self.verb.get("action"), {"DialCallStatus": status})


def graph_error(status, code, details):
    error = {"message": f"(#{code})", "code": code, "error_data": {"details": details}}
    return reply({"error": error | {"type": "OAuthException"}}, status)


class WhatsApp(Provider):
    def __init__(self):
        super().__init__()
        self._wrote = {}

    def add_to(self, owner, *flags):
        given = ["--number", NUMBER, "--phone-id", PHONE_ID, "--api", f"{self.url}/v23.0", *flags]
        keys = f"{ACCESS_TOKEN}\n{APP_SECRET}\n"
        owner.json("add", "whatsapp", "chat", *given, "--token-stdin", stdin=keys)
        self.listen(owner)

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {ACCESS_TOKEN}":
            return graph_error(401, 190, "Invalid OAuth access token")
        if request.path == f"/v23.0/{PHONE_ID}":
            return reply({"display_phone_number": "+44 7700 900100", "verified_name": "Brightwell"})
        assert request.path == f"/v23.0/{PHONE_ID}/messages"
        if self.faults:
            return self.faults.pop(0)
        message = json.loads(request.body)
        assert message["messaging_product"] == "whatsapp"
        if template := message.get("template"):
            (body,) = template["components"]
            (text,) = (each["text"] for each in body["parameters"])
            if re.search(r"[\n\t]| {5}", text):
                return graph_error(400, 132018, "Param text cannot have new-line/tab characters")
        elif time.time() - self._wrote.get(message["to"], 0) > 24 * 3600:
            return graph_error(400, 131047, "More than 24 hours have passed")
        else:
            text = message["text"]["body"]
        self.sent.append(SimpleNamespace(to=message["to"], text=text, template=template))
        return reply(
            {"messaging_product": "whatsapp", "messages": [{"id": f"wamid.{uuid.uuid4()}"}]}
        )

    def payload(self, phone_id=PHONE_ID, **value):
        value |= {"messaging_product": "whatsapp", "metadata": {"phone_number_id": phone_id}}
        entry = {"id": "1", "changes": [{"field": "messages", "value": value}]}
        return json.dumps({"object": "whatsapp_business_account", "entry": [entry]}).encode()

    def message(self, sender, text, ago=0, name="Sam", **content):
        self._wrote[sender] = at = int(time.time() - ago)
        message = {"from": sender[1:], "id": f"wamid.{uuid.uuid4()}", "timestamp": str(at)}
        message |= content or {"type": "text", "text": {"body": text}}
        contact = {"wa_id": sender[1:], "profile": {"name": name}}
        return self.payload(contacts=[contact], messages=[message])

    def deliver(self, body, secret=APP_SECRET):
        signature = secret and "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
        headers = {"X-Hub-Signature-256": signature} if signature else {}
        return self.post(f"{PUBLIC}/whatsapp/chat", body, headers)

    def writes(self, sender, text, **more):
        assert self.deliver(self.message(sender, text, **more)).status_code == 200
