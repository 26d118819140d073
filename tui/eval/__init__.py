"""Scores a model on tasks in the demo's world, by what it says and what it leaves behind."""
