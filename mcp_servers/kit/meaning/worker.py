"""The process that holds the embedding model. It answers each line of JSON with one."""

import json
import os
import sys
import threading
from pathlib import Path
from queue import SimpleQueue

from mcp_servers.kit import words
from mcp_servers.kit.meaning.model import Model

_TOKENS = 192


class Encoder:
    def __init__(self, tokenizer: Path, weights: Path) -> None:
        import onnxruntime
        import tokenizers

        given = tokenizers.Tokenizer.from_file(tokenizer)
        given.padding, given.truncation = None, tokenizers.Truncation(_TOKENS)
        self._tokenizer = given.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])

    def vector(self, text: str) -> bytes:
        """The mean over the tokens, scaled to signed bytes."""
        import numpy

        tokens = self._tokenizer.encode(text)
        rows = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask}
        inputs = {
            each.name: numpy.array([rows.get(each.name, tokens.type_ids)], numpy.int64)
            for each in self._session.get_inputs()
        }
        mean = numpy.atleast_2d(self._session.run(None, inputs)[0][0]).mean(axis=0)
        return bytes((mean * 127 / abs(mean).max()).round().astype(numpy.int8))

    def knows(self, term: str) -> bool:
        """A code, a made-up word or a foreign script is spelt out in bits, and so comes close to
        every other such thing."""
        pieces = self._tokenizer.tokenize(term, add_special_tokens=False)
        if term.isdigit() or {"[UNK]", "<unk>"} & set(pieces):
            return False
        return len(pieces) <= (1 if term.isascii() else len(term) * 2 // 3)


def _load(model: Model) -> Encoder | str:
    """The encoder, or why there is none."""
    if not model.weights() and not model.is_folder:
        try:
            model.download()
        except Exception as error:
            return f"{model.name} could not be downloaded ({type(error).__name__})"
    if not (weights := model.weights()):
        return f"{model.name} lacks tokenizer.json or an ONNX model"
    try:
        return Encoder(model.tokenizer, weights)
    except Exception as error:
        return f"the model in {model.folder} could not be loaded ({type(error).__name__})"


def _listen(lines: SimpleQueue[bytes]) -> None:
    """The input ends when the server does, however it dies, and even during a download."""
    for line in os.fdopen(os.dup(0), "rb"):
        lines.put(line)
    os._exit(0)


def main() -> None:
    os.nice(10)
    # Nothing that a library prints may pass for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    lines: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(lines,), daemon=True).start()
    encoder = _load(Model(*sys.argv[1:]))
    while not isinstance(encoder, str):
        text, is_query = json.loads(lines.get())
        known = not is_query or any(map(encoder.knows, words.terms(text)))
        vector = encoder.vector(text) if known else b""
        print(json.dumps({"vector": vector.hex()}), file=answers, flush=True)
    print(json.dumps({"fault": encoder}), file=answers, flush=True)


if __name__ == "__main__":
    main()
