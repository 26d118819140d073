"""Giving, narrowing and revoking grants, within what each source was added with."""

from assistant.grants.keeping import Grants

__all__ = ["Grants"]
