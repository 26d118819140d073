from mcp_servers.kit.stdio import serve
from mcp_servers.web.server import WebServer
from mcp_servers.web.tools import toolbox

serve("web", WebServer, toolbox)
