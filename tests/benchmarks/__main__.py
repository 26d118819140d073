"""Runs the speed benchmarks one after another, and prints the tables of docs/performance.md.

python -m tests.benchmarks [NAME ...]

The exit status is 1 if a target is missed, or a benchmark breaks.
"""

import subprocess
import sys

BENCHMARKS = {
    "starting": "starting",
    "steps": "steps",
    "load": "load",
    "journal": "journal_scale",
    "clients": "mcp_speed",
    "app": "app_speed",
    "memory": "memory_scale",
    "model": "model_start",
    "files": "files_scale",
    "mail": "mail_scale",
    "calendar": "calendar_scale",
    "idle": "idle",
}


def main(names):
    if unknown := [name for name in names if name not in BENCHMARKS]:
        return f"There is no benchmark {unknown[0]}. Name some of: {' '.join(BENCHMARKS)}."
    short = []
    for name in names or BENCHMARKS:
        print(f"\n## {name.capitalize()}\n", flush=True)
        # Each in a process of its own, so that none inherits another's memory or threads.
        module = f"tests.benchmarks.{BENCHMARKS[name]}"
        short += [name] * bool(subprocess.run([sys.executable, "-m", module]).returncode)
    return f"\nMissed a target, or broke: {', '.join(short)}." if short else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
