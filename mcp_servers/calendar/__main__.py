from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import answering, changing, creating, details, free, listing, todos
from mcp_servers.kit.stdio import serve

_TOOLS = (listing, creating, changing, details, free, answering, todos)

serve("calendar", CalendarServer, *(module.toolbox for module in _TOOLS))
