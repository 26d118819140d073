"""Watching the daemon: readiness, alerts, metrics, traces and the report."""
