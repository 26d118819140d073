"""Imports sqlite-utils without numpy, which it takes in if it can: 20 MB and a tenth of a second,
for column types that the journal does not use."""

import importlib
import sys

if "numpy" not in sys.modules:
    sys.modules["numpy"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("sqlite_utils")
    finally:
        del sys.modules["numpy"]
