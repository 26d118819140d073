from mcp_servers.kit.stdio import serve
from mcp_servers.sql.server import Sql
from mcp_servers.sql.tools import toolbox

serve("sql", Sql, toolbox)
