"""A scripted model behind a loopback server that speaks each provider's documented wire format."""

import json
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    text: str = ""
    # Pairs of a tool and its arguments, the latter as a dict or as raw text.
    calls: list = field(default_factory=list)
    # "length" for a reply cut off at the token limit; "dropped" for a connection that just ends;
    # "never" for one whose last piece comes again for as long as anyone listens.
    end: str = "whole"
    status: int = 200
    tokens: tuple = (100, 10)
    extra: dict = field(default_factory=dict)
    usage: dict = field(default_factory=dict)
    # In place of `text`, for the OpenAI format: each is sent as soon as it is yielded.
    pieces: Iterable = ()

    def raw_calls(self):
        return [(tool, a if isinstance(a, str) else json.dumps(a)) for tool, a in self.calls]


_RUN_OUT = Reply("the script has run out", status=400)


def call(tool, **arguments):
    return Reply(calls=[(tool, arguments)])


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def openai_stream(reply):
    def chunk(delta, finish=None):
        return {"id": "1", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    for piece in reply.pieces or halves(reply.text):
        yield chunk({"role": "assistant", "content": piece})
    for index, (tool, arguments) in enumerate(reply.raw_calls()):
        head = {"index": index, "id": f"same{index}", "function": {"name": tool, "arguments": ""}}
        yield chunk({"tool_calls": [{**head, "type": "function", **reply.extra}]})
        for piece in halves(arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    if reply.end not in ("dropped", "never"):
        yield chunk(
            {}, "length" if reply.end == "length" else "tool_calls" if reply.calls else "stop"
        )
        usage = dict(zip(("prompt_tokens", "completion_tokens"), reply.tokens, strict=True))
        yield {"id": "1", "choices": [], "usage": usage}


def anthropic_stream(reply):
    usage = {"input_tokens": reply.tokens[0], "output_tokens": 1, **reply.usage}
    message = {"id": "m", "type": "message", "role": "assistant", "content": [], "model": "m"}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    blocks = [(reply.extra, [])] * bool(reply.extra)
    if reply.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in halves(reply.text)]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for tool, arguments in reply.raw_calls():
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in halves(arguments)]
        blocks.append(({"type": "tool_use", "id": "toolu_1", "name": tool, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        if reply.end != "never":
            yield {"type": "content_block_stop", "index": index}
    if reply.end not in ("dropped", "never"):
        stop = "max_tokens" if reply.end == "length" else "tool_use" if reply.calls else "end_turn"
        usage = {"output_tokens": reply.tokens[1]}
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
        yield {"type": "message_stop"}


def ollama_stream(reply):
    def chunk(**message):
        return {
            "model": "m",
            "message": {"role": "assistant", "content": "", **message},
            "done": False,
        }

    yield from (chunk(content=piece) for piece in halves(reply.text))
    for tool, arguments in reply.calls:
        yield chunk(tool_calls=[{"function": {"name": tool, "arguments": arguments}}])
    if reply.end not in ("dropped", "never"):
        counts = dict(zip(("prompt_eval_count", "eval_count"), reply.tokens, strict=True))
        reason = "length" if reply.end == "length" else "stop"
        yield {**chunk(), "done": True, "done_reason": reason, **counts}


class Scripted:
    """Plays `script` in order: a Reply, a text, or a function from the request to either.
    With `always`, such a function answers every request, and none is kept."""

    def __init__(self, provider="openai", always=None):
        self.provider, self.always = provider, always
        self.script, self.requests, self.headers = [], [], []
        self.capabilities = ["completion", "tools"]
        self.installed = [{"name": "m", "size": 1000, "details": {"parameter_size": "3B"}}]
        self.key = None
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        url = self.url + "/v1" * (provider == "openai")
        self.flags = ["--provider", provider, "--model", "m", "--url", url]
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def play(self, *script):
        self.script[:], self.requests[:] = script, []

    def next(self, request):
        if not (step := self.always):
            self.requests.append(request)
            step = self.script.pop(0) if self.script else _RUN_OUT
        step = step(request) if callable(step) else step
        return Reply(step) if isinstance(step, str) else step


def last_result(request):
    """The newest tool result in a request to the OpenAI or Ollama API."""
    return json.loads(request["messages"][-1]["content"])


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        model = self.server.model
        known = {
            "/v1/models": {"object": "list", "data": [{"id": "m", "object": "model"}]},
            "/v1/models/m": {"id": "m", "type": "model"},
            "/api/tags": {"models": model.installed},
            "/api/ps": {"models": []},
        }
        if model.key and model.key not in str(self.headers):
            self.answer(401, {"error": {"type": "authentication_error", "message": "bad key"}})
        else:
            self.answer(200 if self.path in known else 404, known.get(self.path, {"error": {}}))

    def do_POST(self):
        model = self.server.model
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            if request["model"] not in (each["name"] for each in model.installed):
                return self.answer(404, {"error": "model not found"})
            return self.answer(200, {"capabilities": model.capabilities, "model_info": {}})
        model.headers += [] if model.always else [dict(self.headers)]
        reply = model.next(request)
        if reply.status != 200:
            error = reply.text if model.provider == "ollama" else {"message": reply.text}
            return self.answer(reply.status, {"error": error})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        frames = {
            "/v1/chat/completions": (f"data: {json.dumps(c)}\n\n" for c in openai_stream(reply)),
            "/v1/messages": (
                f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in anthropic_stream(reply)
            ),
            "/api/chat": (json.dumps(chunk) + "\n" for chunk in ollama_stream(reply)),
        }
        for frame in frames[self.path]:
            self.wfile.write(frame.encode())
        while reply.end == "never":
            self.wfile.write(frame.encode())
        return None

    def answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("x-should-retry", "false")
        self.end_headers()
        self.wfile.write(body)
