"""The front desk. Code leads each conversation: a model only names a topic, or drafts a reply
that waits for the owner. It has no tools, so nothing that a caller says can make it reach further.
"""
