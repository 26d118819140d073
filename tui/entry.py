"""Where `equerry` starts. A client keeps a relay running, so that one loads no library."""

import sys


def main() -> None:
    match sys.argv[1:]:
        case ["mcp", server, "--client", client] if not server.startswith("-"):
            from tui import relay

            sys.exit(relay.run(server, client))
        case _:
            from tui.cli import main as commands

            commands.main()
