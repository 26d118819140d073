"""Where each recipient, link and deletion in a change came from, and which deserve a warning."""

from capabilities.origins.reading import Background, passages_of, strings_in
from capabilities.origins.verdict import people_in, traced

__all__ = ["Background", "passages_of", "people_in", "strings_in", "traced"]
