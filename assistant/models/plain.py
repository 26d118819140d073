"""One step with no tools, for a model that is otherwise led by the planner."""

import json
from contextlib import suppress

from assistant.models.protocol import Completer, Prompt, Turn


async def plain_turn(completer: Completer, prompt: Prompt) -> Turn:
    messages = [{"role": "system", "content": prompt.system}]
    for exchange in prompt.exchanges:
        messages.append({"role": "user", "content": exchange.goal})
        messages += ({"role": "assistant", "content": step.turn.text} for step in exchange.steps)
    fields = {"properties": {"answer": {"enum": list(prompt.choices)}}, "required": ["answer"]}
    schema = {"type": "object", **fields, "additionalProperties": False} if prompt.choices else None
    reply = await completer.complete(messages, schema, prompt.max_tokens, lambda _: None)
    text = reply.text
    with suppress(ValueError, LookupError, TypeError):
        text = str(json.loads(text)["answer"]) if schema else text
    used = {"tokens_in": reply.tokens_in, "tokens_out": reply.tokens_out}
    return Turn.model_validate({"text": text, "cut_off": not reply.finished, **used})
