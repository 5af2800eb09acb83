"""What the tables share: running a statement, and reading rows as their class."""

import sqlite3
from typing import Any, Generic, TypeVar

Row = TypeVar("Row")


class Table(Generic[Row]):
    name: str
    row_type: type[Row]  # has a field for each column

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def _run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._database.execute(sql, values)

    def _value(self, sql: str, *values: object) -> Any:
        row = self._run(sql, *values).fetchone()
        return row and row[0]

    def _select(self, clauses: str, *values: object) -> list[Row]:
        rows = self._run(f"SELECT * FROM {self.name} {clauses}", *values)
        return [self.row_type(**row) for row in rows]

    def _first(self, clauses: str, *values: object) -> Row | None:
        return next(iter(self._select(f"{clauses} LIMIT 1", *values)), None)

    def _keep_last(self, count: int, device: str) -> None:
        self._run(
            f"DELETE FROM {self.name} WHERE rowid IN (SELECT rowid FROM {self.name}"
            " WHERE device = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            device,
            count,
        )
