from mcp_servers.git.server import GitServer
from mcp_servers.git.tools import reading, sharing, working
from mcp_servers.kit.stdio import serve

serve("git", GitServer, reading.toolbox, working.toolbox, sharing.toolbox)
