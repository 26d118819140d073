"""Parameters that several tools share."""

from typing import Annotated

from mcp_servers.kit.tools import Strings, about

MAX_MAILS = 10_000

MailId = Annotated[str, about("A mail's id, from mail_search", copies="id")]
MailIds = Annotated[
    Strings,
    about(
        "Ids of mails; or a search's `selection`, for all that it found",
        copies="id",
        min_length=1,
        max_length=MAX_MAILS,
    ),
]
AccountName = Annotated[str | None, about("An account's name, if there are several")]
Query = Annotated[str, about("Keywords; leave out for the newest mail", max_length=2000)]
Someone = Annotated[str, about("An address, or part of a name or address", max_length=500)]
Since = Annotated[str | None, about("First day, like 'Monday' or ISO", copies="date")]
Until = Annotated[str | None, about("Last day, included", copies="date")]
InFolder = Annotated[str | None, about("A folder's name, like INBOX or Sent", max_length=1000)]
Unread = Annotated[bool | None, about("Only unread mail, or only read mail")]
Limit = Annotated[int, about("At most this many, up to 200", ge=1, le=200)]
Offset = Annotated[int, about("Skip this many", ge=0, le=1_000_000)]
Characters = Annotated[int, about("Skip this many characters", ge=0)]
