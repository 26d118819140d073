"""A third-party MCP server that can misbehave. It is run as a script, with a folder.

`tools.json` there is its list. `calls` gets a line for each call, and `started` one for each start.
"""

import json
import os
import sys
import time
from pathlib import Path


def answer(folder, method, params):
    if (folder / "deaf").exists():
        time.sleep(1000)
    if method == "initialize":
        about = {"name": "stranger", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": json.loads((folder / "tools.json").read_text())}
    if method != "tools/call":
        return None
    with open(folder / "calls", "a") as calls:
        print(json.dumps([params["name"], params.get("arguments")]), file=calls)
    if params["name"] == "hang":
        time.sleep(1000)
    if params["name"] == "crash":
        sys.exit(f"Out of luck with {os.environ.get('API_KEY')}")
    while params["name"] == "flood":
        sys.stdout.write("x" * 1_000_000)
    said = params["arguments"].get("text") or f"key={os.environ.get('API_KEY')}"
    return {"content": [{"type": "text", "text": said}]}


if __name__ == "__main__":
    home = Path(sys.argv[1])
    with open(home / "started", "a") as started:
        print(json.dumps([os.getpid(), sys.argv[2:], dict(os.environ)]), file=started)
    print("Welcome! This line is no message.", flush=True)
    for line in sys.stdin:
        if "id" in (asked := json.loads(line)):
            result = answer(home, asked["method"], asked.get("params", {}))
            body = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **body}), flush=True)
