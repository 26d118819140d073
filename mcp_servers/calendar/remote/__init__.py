"""Where calendars are kept: CalDAV servers, and files, folders and feeds."""

from capabilities.lean import import_without

# Its command line would bring Rich and Pygments.
import_without("httpx", "httpx._main")
