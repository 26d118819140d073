"""The names of Equerry's own servers."""

SERVERS = ("files", "mail", "calendar", "shell")
# Each of these is off until it has a source, and runs only while it is in use.
OPTIONAL = ("web", "sql", "git")
OWN_SERVERS = (*SERVERS, *OPTIONAL, "memory", "schedule", "calculate", "message")
# These start the names of Equerry's own tools and operations, so no third-party server has one.
RESERVED = (*SERVERS, "all", "change", "equerry", "job", "web")
