"""Stages a restore, in a process of its own, as the daemon may be unable to start until then.

It reads `{"path", "passphrase"}` on standard input, and writes `{"ready"}` or `{"error"}`.
"""

import json
import signal
import sys
from pathlib import Path

from assistant.backup.staging import stage
from assistant.client import Home
from capabilities.errors import EquerryError


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    asked, home = json.load(sys.stdin), Home.find()
    try:
        home.create()
        home.adopt_key_file()
        print(json.dumps({"ready": str(stage(home, Path(asked["path"]), asked["passphrase"]))}))
    except EquerryError as error:
        print(json.dumps({"error": error.to_json()}))
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
