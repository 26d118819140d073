"""Feeds our own parsers with damaged input: mail, calendars, dates and patches."""
