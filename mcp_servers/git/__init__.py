"""The git server. It only reads the owner's checkout, and works in a scratch clone."""
