"""A fake of Telegram's Bot API, from its documentation: long polling, messages and buttons."""

import itertools
import json
import threading
import time

from tests.support.owner import eventually
from tests.support.sites import Site, reply

TOKEN = "7001:AAF-a-bot-token-that-is-long"
OWNER, STRANGER = 111, 999


def refusal(status, description, **parameters):
    said = {"ok": False, "error_code": status, "description": description}
    return reply(said | ({"parameters": parameters} if parameters else {}), status)


class Telegram(Site):
    def __init__(self):
        super().__init__()
        # By method, the replies that come before a proper one.
        self.faults = {}
        self.updates, self.messages, self.answers = [], [], {}
        self._news, self._ids, self._open = threading.Condition(), itertools.count(100), True

    def __exit__(self, *_):
        with self._news:
            self._open = False
            self._news.notify_all()
        super().__exit__()

    def add_to(self, owner, pair=True):
        added = owner.json("add", "telegram", "--api", self.url, "--token-stdin", stdin=TOKEN)
        if pair:
            self.writes(f"/start {added['code']}")
            self.sees("Paired.")
        return added

    def answer(self, request):
        token, _, method = request.path.removeprefix("/bot").partition("/")
        if token != TOKEN:
            return refusal(401, "Unauthorized")
        if self.faults.get(method):
            return self.faults[method].pop(0)
        result = getattr(self, method)(**json.loads(request.body))
        return result if isinstance(result, tuple) else reply({"ok": True, "result": result})

    def getMe(self):
        return {"id": 7001, "is_bot": True, "first_name": "Equerry", "username": "kims_bot"}

    def getUpdates(self, timeout, allowed_updates, offset=0):
        with self._news:
            self.updates[:] = [each for each in self.updates if each["update_id"] >= offset]
            self._news.wait_for(lambda: self.updates or not self._open, timeout)
            return self.updates[:100]

    def sendMessage(self, chat_id, text, link_preview_options, reply_markup=None, **more):
        assert link_preview_options == {"is_disabled": True}
        assert more.keys() <= {"disable_notification"}
        if not 0 < len(text.encode("utf-16-le")) <= 2 * 4096:
            return refusal(400, "Bad Request: message is too long")
        message = {"message_id": next(self._ids), "chat": chat_id, "text": text, "texts": [text]}
        self.messages.append(message | {"buttons": _buttons(reply_markup)})
        return {"message_id": message["message_id"]}

    def editMessageText(self, chat_id, message_id, text, link_preview_options):
        if (message := self._message(message_id))["text"] == text:
            return refusal(400, "Bad Request: message is not modified")
        message.update(text=text, texts=[*message["texts"], text])
        return True

    def editMessageReplyMarkup(self, chat_id, message_id, reply_markup):
        self._message(message_id)["buttons"] = _buttons(reply_markup)
        return True

    def answerCallbackQuery(self, callback_query_id, text):
        assert len(text) <= 200
        self.answers[callback_query_id] = text
        return True

    def _message(self, id):
        return next(each for each in self.messages if each["message_id"] == id)

    def deliver(self, *updates):
        with self._news:
            numbered = [{"update_id": next(self._ids)} | each for each in updates]
            self.updates += numbered
            self._news.notify_all()
        return numbered

    def message(self, text, user=OWNER, **more):
        said = {"message_id": next(self._ids), "date": int(time.time()), **_from(user)}
        return {"message": said | {"chat": _chat(user), "text": text} | more}

    def writes(self, text, user=OWNER, **more):
        return self.deliver(self.message(text, user, **more))[0]

    def press(self, message, data, user=OWNER):
        about = {"message_id": message["message_id"], "chat": _chat(user)}
        press = {"id": str(next(self._ids)), "message": about, "data": data, **_from(user)}
        self.deliver({"callback_query": press})
        return press["id"]

    def presses(self, message, label_or_data):
        """What the bot says to it."""
        id = self.press(message, message["buttons"].get(label_or_data, label_or_data))
        return eventually(lambda: self.answers.get(id))

    def drained(self):
        eventually(lambda: not self.updates)

    def saying(self, text):
        return [each for each in self.messages if text in each["text"]]

    def sees(self, text, times=1):
        return eventually(lambda: self.saying(text)[times - 1 :])[-1]

    @property
    def all_sent(self):
        return "\n".join(json.dumps(json.loads(r.body), ensure_ascii=False) for r in self.requests)


def _from(user):
    return {"from": {"id": user, "is_bot": False, "first_name": "Kim"}}


def _chat(user):
    return {"id": user, "type": "private"}


def _buttons(markup):
    keys = [key for row in (markup or {}).get("inline_keyboard", ()) for key in row]
    assert all(len(key["callback_data"].encode()) <= 64 for key in keys)
    return {key["text"]: key["callback_data"] for key in keys}
