"""Routines: files that say what to do when, and the jobs that carry them out."""
