"""Where calendars are kept: CalDAV servers, and files, folders and feeds."""
