"""Keeps a library from importing an optional one that it would only carry around."""

import importlib
import sys


def import_without(module: str, unwanted: str) -> None:
    if unwanted not in sys.modules:
        sys.modules[unwanted] = None  # type: ignore[assignment]
        try:
            importlib.import_module(module)
        finally:
            del sys.modules[unwanted]
