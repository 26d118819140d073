"""Jobs and reminders that start at a time."""
