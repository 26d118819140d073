"""Sweeps: a message by template to each person for whom something is due, and never twice."""
