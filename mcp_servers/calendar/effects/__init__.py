"""From new text to a change with its preview, and from a yes to a receipt."""
