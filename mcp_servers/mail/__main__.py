import gc
from pathlib import Path

from mcp_servers.kit.stdio import serve
from mcp_servers.mail.server import MailServer
from mcp_servers.mail.tools import (
    attachments,
    overview,
    reading,
    searching,
    sending,
    sorting,
    unsubscribing,
    voice,
    waiting,
)

_TOOLS = (
    searching,
    reading,
    sending,
    sorting,
    attachments,
    waiting,
    overview,
    unsubscribing,
    voice,
)
_EXAMPLES = Path(__file__).with_name("examples.toml")

# Parsing makes many small objects, and few cycles.
gc.set_threshold(20_000)
serve("mail", MailServer, *(module.toolbox for module in _TOOLS), examples=_EXAMPLES)
