from mcp_servers.kit.stdio import serve
from mcp_servers.shell.server import Shell
from mcp_servers.shell.tools import toolbox

serve("shell", Shell, toolbox)
