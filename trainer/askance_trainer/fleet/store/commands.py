"""Operators' commands to devices."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from askance.protocol.messages import Command, Outcome, Terms, Verb
from askance_trainer.fleet.store.table import Table

_COMMANDS_KEPT = 1000  # twice as many as may be waiting


@dataclass(frozen=True)
class CommandRow:
    id: str
    device: str
    verb: Verb
    alert: str  # empty for a command about no alert
    state: Literal["waiting", "done", "failed"]
    reason: str | None  # why it failed
    created: float


class CommandTable(Table[CommandRow]):
    name, row_type = "commands", CommandRow

    def of_device(self, device: str) -> list[CommandRow]:
        return self._select("WHERE device = ? ORDER BY rowid", device)

    def waiting(self, device: str, most: int) -> list[CommandRow]:
        clauses = "WHERE device = ? AND state = 'waiting' ORDER BY rowid LIMIT ?"
        return self._select(clauses, device, most)

    def count_waiting(self, device: str) -> int:
        sql = "SELECT count(*) FROM commands WHERE device = ? AND state = 'waiting'"
        return self._value(sql, device)

    def add(self, device: str, command: Command, wall: float) -> None:
        sql = "INSERT INTO commands VALUES (?, ?, ?, ?, 'waiting', NULL, ?)"
        self._run(sql, command.id, device, command.verb, command.alert, wall)
        terms = msgspec.json.encode(command.terms)
        self._run("INSERT INTO command_terms VALUES (?, ?)", command.id, terms)
        self._keep_last(_COMMANDS_KEPT, device)
        self._run("DELETE FROM command_terms WHERE command NOT IN (SELECT id FROM commands)")

    def terms(self, command_id: str) -> Terms:
        stored = self._value("SELECT terms FROM command_terms WHERE command = ?", command_id)
        return msgspec.json.decode(stored, type=Terms) if stored else Terms()

    def set_outcome(self, device: str, outcome: Outcome) -> None:
        state = "done" if outcome.error is None else "failed"
        sql = "UPDATE commands SET state = ?, reason = ? WHERE id = ? AND device = ?"
        self._run(sql, state, outcome.error, outcome.command, device)
