"""Routes that give, list and revoke grants."""
