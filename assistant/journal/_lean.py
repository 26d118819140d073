"""Comes before sqlite-utils, which would import numpy for column types that nothing here uses."""

from capabilities.lean import import_without

import_without("sqlite_utils", "numpy")
