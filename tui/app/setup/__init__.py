"""Adding sources and models: the forms, and the guide that leads through them on a first run."""
