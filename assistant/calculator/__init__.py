"""Exact arithmetic, units and dates. Nothing is ever evaluated as code."""

from assistant.calculator.server import Calculator

__all__ = ["Calculator"]
