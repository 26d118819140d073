"""The names of Equerry's own servers."""

SERVERS = ("files", "mail", "calendar", "shell")
# Each of these is off until it has a source, and runs only while it is in use.
OPTIONAL = ("web", "sql", "git")
OWN_SERVERS = (*SERVERS, *OPTIONAL, "memory", "schedule", "calculate", "message")
# No third-party server can be named so.
RESERVED = (*SERVERS, "all", "change", "equerry", "job", "web")
