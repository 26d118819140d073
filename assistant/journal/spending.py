"""What each lane has used on each day. `forget` leaves it, as it holds no content."""

from datetime import date
from typing import NamedTuple

from sqlite_utils import Database


class Spent(NamedTuple):
    steps: int = 0
    seconds: float = 0
    cost: float = 0


class Spending:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, day: date, lane: str, spent: Spent) -> None:
        self._db.execute(
            "INSERT INTO spending VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "steps = steps + excluded.steps, seconds = seconds + excluded.seconds, "
            "cost = cost + excluded.cost",
            [day.isoformat(), lane, *spent],
        )

    def on(self, day: date, lane: str) -> Spent:
        sql = "SELECT steps, seconds, cost FROM spending WHERE day = ? AND lane = ?"
        return Spent(*self._db.execute(sql, [day.isoformat(), lane]).fetchone() or ())
