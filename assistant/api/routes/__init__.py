"""What each route does. Importing a module puts its routes in the table."""

from assistant.api.routes import (  # noqa: F401
    answers,
    asking,
    changes,
    channels,
    clients,
    conversations,
    desks,
    fixes,
    grants,
    health,
    jobs,
    lending,
    looking,
    memory,
    notices,
    overview,
    prompts,
    reading,
    records,
    routines,
    schedules,
    servers,
    setup,
    standing,
    upkeep,
)
from assistant.api.routes.table import GUARDED, ROUTES, Handler

__all__ = ["GUARDED", "ROUTES", "Handler"]
