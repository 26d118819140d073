"""The examples that end a command's help."""

import click

FIRST = (
    "equerry                            # the app; on a first run, the set-up",
    "equerry add folder ~/Documents",
    'equerry ask "What is on tomorrow?"',
    'cat notes.txt | equerry ask "List the to-dos in this"',
)

EXAMPLES = {
    "add": (
        "add folder ~/Documents --write",
        "add mail home --address kim@icloud.com",
        "add model local --provider ollama --model qwen3:8b",
    ),
    "add folder": ("add folder ~/Documents", "add folder ~/code/site --write --shell"),
    "add mail": (
        "add mail home --address kim@icloud.com",
        "add mail work --address kim@example.org --imap imaps://mail.example.org",
    ),
    "add calendar": (
        "add calendar family --address kim@icloud.com",
        "add calendar holidays --ics ~/holidays.ics",
    ),
    "add web": (
        "add web --host wikipedia.org --host '*.bbc.com'",
        "add web --host api.example.org --key-stdin --key-header X-Api-Key",
    ),
    "add database": (
        "add database bank ~/Documents/statements.csv",
        "add database shop postgresql://reader@localhost/shop --password-stdin",
    ),
    "add repo": ('add repo ~/code/site --test "make test" --token-stdin',),
    "add twilio": ("add twilio office --number +447700900123 --account AC… --token-stdin",),
    "add whatsapp": ("add whatsapp chat --number +447700900123 --phone-id 1065… --token-stdin",),
    "desk": (
        "desk add examples/desks/cleaning.toml",
        "desk on cleaning",
        "desk show +447700900461",
        'desk reply +447700900461 "I will call you at three"',
    ),
    "webhooks": ("webhooks start --url https://desk.example.org --port 8790",),
    "fix": ("fix site 12", 'fix . "Dates in March are a day off" --lane genius'),
    "add model": (
        "add model local --provider ollama --model qwen3:8b",
        "add model large --provider anthropic --model claude-sonnet-5-6 --key-stdin",
    ),
    "add server": ("add server notes -- python notes_server.py", "add server --import"),
    "approve": ("approve CHANGE", "approve CHANGE --only 1,3-5", "approve CHANGE --always"),
    "ask": (
        'ask "Who is waiting for an answer from me?"',
        'ask --continue "Draft a reply to the first"',
        'ask "List the to-dos in this" < minutes.txt',
    ),
    "call": ("""call files_search '{"query": "rent"}'""",),
    "connect": ("connect claude-desktop --write", "connect cursor --server files"),
    "demo": ("demo", 'demo "What is on tomorrow?"'),
    "edit": ("edit CHANGE", """edit CHANGE '{"subject": "Lunch"}'"""),
    "forget": ("forget JOB", "forget --older-than 90d"),
    "grant": ("grant cursor files --scope ~/code --for 7d", "grant claude-desktop mail --write"),
    "jobs": ("jobs --limit 10", "jobs --json"),
    "reject": ('reject CHANGE --reason "Send it tomorrow"',),
    "remove": ("remove ~/Documents", "remove work"),
    "revoke": ("revoke cursor", "revoke claude-desktop mail"),
    "schedule": (
        'schedule add "weekdays at 8" "What is in my calendar today?"',
        'schedule add "in 20 minutes" "Take the bread out" --remind',
        "schedule remove ID",
    ),
    "routine": (
        "routine on morning-brief",
        "routine on file-invoices --set folder=~/Documents/Invoices",
        "routine dry-run tidy-downloads",
        'routine describe "Every Friday at 16, draft my weekly status mail"',
        'routine save JOB weekly-report --when "Mondays at 9"',
    ),
    "undo": ("undo CHANGE", "undo JOB --yes"),
}


def attach(command: click.Command, path: str) -> None:
    """To it and to the commands below it."""
    if not command.epilog and (lines := EXAMPLES.get(path)):
        # Click leaves a paragraph that starts with \b unwrapped.
        command.epilog = "\n".join(["\b", "Examples:", *(f"  equerry {line}" for line in lines)])
    for name, below in getattr(command, "commands", {}).items():
        attach(below, f"{path} {name}")
