"""iCalendar (RFC 5545), read as real programs write it, and written back without loss."""
