"""Sorts new mail by the owner's rules. Code matches what it can; a model only ever picks a rule."""
