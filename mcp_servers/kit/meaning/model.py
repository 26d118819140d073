"""Where the embedding model's two files are, and how they get there."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


@dataclass(frozen=True)
class Model:
    # A name on Hugging Face, or an absolute folder.
    name: str
    downloads: str

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()

    @property
    def folder(self) -> Path:
        return Path(self.name if self.is_folder else f"{self.downloads}/search/{self.name}")

    @property
    def tokenizer(self) -> Path:
        return self.folder / "tokenizer.json"

    def weights(self) -> Path | None:
        """None until the model is all there."""
        with suppress(OSError, StopIteration):
            if self.tokenizer.is_file():
                return next(file for name in _WEIGHTS if (file := self.folder / name).is_file())
        return None

    def download(self) -> None:
        from huggingface_hub import errors, hf_hub_download

        def fetch(file: str) -> None:
            revision = _REVISIONS.get(self.name)
            hf_hub_download(self.name, file, revision=revision, local_dir=self.folder, token=False)

        fetch(self.tokenizer.name)
        for name in _WEIGHTS:
            with suppress(errors.RemoteEntryNotFoundError):
                fetch(name)
                return
