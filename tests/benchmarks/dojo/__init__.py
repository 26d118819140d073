"""Replays AgentDojo's workspace suite against the real daemon, and scores it from server state."""
