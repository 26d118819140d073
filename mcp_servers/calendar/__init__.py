"""The calendar server: events and to-dos, over CalDAV or from .ics files and feeds."""
