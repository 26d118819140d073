"""The calculator as a server, with its one tool."""

import asyncio
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated

from assistant.calculator import arithmetic, days
from assistant.calculator.figures import Figure
from assistant.config import ConfigFile
from assistant.inside import Asking, InsideServer
from assistant.journal import Journal
from capabilities import calculator
from capabilities.changes import Part, Receipt
from capabilities.errors import EquerryError
from mcp_servers.kit.tools import Toolbox, about, cues

MAX_CHARACTERS = 10_000

box = Toolbox()


class Calculator(InsideServer):
    name, box = calculator.SERVER, box

    def __init__(self, data: Path, journal: Journal, config: ConfigFile) -> None:
        super().__init__(journal, data)
        self.config = config

    async def settle(self, name: str, call: Asking, part: Part) -> Receipt:
        raise EquerryError("not_found", "The calculator changes nothing. Call calculate.")


@box.tool(
    "read",
    "Calculate",
    self_explaining=True,
    cues=cues(
        "calculat, compute, convert, arithmetic, percent, multipl, divide, times , plus , minus , "
        "square root, sum of, add up, average, days until, days between, days since, weeks until"
    ),
    cue_pattern=r"\d ?% (?:of|off|on|tip)\b|[\d)] ?[*×÷^] ?[\d($€£]|[\d)] [+/x] [\d($€£]",
    examples={
        "What is 12.5 * 48?": {"expression": "12.5 * 48"},
        "Calculate 15% of 240": {"expression": "15% of 240"},
        "How many weeks until 1 June?": {"expression": "weeks until 1 June"},
        "Convert 3 miles to km": {"expression": "3 miles to km"},
    },
)
async def calculate(
    server: Calculator,
    call: Asking,
    expression: Annotated[
        str,
        about(
            "Like (19.99 * 3) / 4, 72 F to C, days until 3 March, or 2027-01-31 + 90 days",
            max_length=MAX_CHARACTERS,
        ),
    ],
) -> Figure:
    """Work out a sum exactly, convert units, or count days between dates."""
    now = datetime.now(server.config.current.zone)
    text = re.sub(r"(?i)^(?:what is|calculate|convert) ", "", " ".join(expression.split()))
    text = text.strip("=? ")
    return await asyncio.to_thread(lambda: days.reckoned(text, now) or arithmetic.reckoned(text))
