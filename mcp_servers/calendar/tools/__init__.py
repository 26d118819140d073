"""The tools. Each returns an answer or a change."""
