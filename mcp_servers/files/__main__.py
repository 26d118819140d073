from pathlib import Path

from mcp_servers.files import creating, editing, listing, moving, reading, searching
from mcp_servers.files.server import Files
from mcp_servers.kit.stdio import serve

_MODULES = (searching, listing, reading, editing, moving, creating)
_EXAMPLES = Path(__file__).with_name("examples.toml")

serve("files", Files, *(module.toolbox for module in _MODULES), examples=_EXAMPLES)
