import gc
from pathlib import Path

from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import answering, changing, creating, details, free, listing, todos
from mcp_servers.kit.stdio import serve

_TOOLS = (listing, creating, changing, details, free, answering, todos)
_EXAMPLES = Path(__file__).with_name("examples.toml")

# Thousands of parsed series are kept, and at the usual threshold a third of a listing's time goes
# on walking them for garbage.
gc.set_threshold(50_000)

serve("calendar", CalendarServer, *(module.toolbox for module in _TOOLS), examples=_EXAMPLES)
