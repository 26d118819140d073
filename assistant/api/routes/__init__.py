"""What each route does. Importing a module puts its routes in the table."""

from assistant.api.routes import changes, grants, jobs, records, setup, standing
from assistant.api.routes.table import ROUTES, Handler

__all__ = ["ROUTES", "Handler", "changes", "grants", "jobs", "records", "setup", "standing"]
