"""The tables of `fleet.sqlite`. The row class of each table says what its columns mean."""

FLEET_VERSION = 2  # added command_terms

SCHEMA = """
CREATE TABLE IF NOT EXISTS devices (
    name TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, approved INTEGER NOT NULL, "group" TEXT,
    seen REAL, status TEXT, accepted INTEGER NOT NULL DEFAULT 0,
    entries INTEGER NOT NULL DEFAULT 0, log_sequence INTEGER, log_id TEXT);
CREATE TABLE IF NOT EXISTS strangers (
    name TEXT NOT NULL, fingerprint TEXT NOT NULL, seen REAL NOT NULL, UNIQUE (name, fingerprint));
CREATE TABLE IF NOT EXISTS entries (
    device TEXT NOT NULL, id TEXT NOT NULL, ordinal INTEGER NOT NULL, alert TEXT,
    open INTEGER NOT NULL, latest INTEGER NOT NULL, body BLOB NOT NULL,
    UNIQUE (device, id), UNIQUE (device, ordinal));
CREATE INDEX IF NOT EXISTS entries_by_alert ON entries (device, alert) WHERE latest;
CREATE TABLE IF NOT EXISTS releases (
    id INTEGER PRIMARY KEY, device TEXT NOT NULL, number INTEGER NOT NULL, parcel TEXT NOT NULL,
    size INTEGER NOT NULL, model TEXT, origin TEXT NOT NULL, rollout INTEGER, state TEXT NOT NULL,
    reason TEXT, created REAL NOT NULL, tenure INTEGER, UNIQUE (device, number, parcel));
CREATE TABLE IF NOT EXISTS rollouts (
    id INTEGER PRIMARY KEY, "group" TEXT NOT NULL, parcel TEXT NOT NULL, model TEXT NOT NULL,
    state TEXT NOT NULL, reason TEXT, created REAL NOT NULL);
CREATE TABLE IF NOT EXISTS jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, device TEXT NOT NULL, request TEXT NOT NULL,
    body TEXT NOT NULL, state TEXT NOT NULL, turn INTEGER, attempts INTEGER NOT NULL DEFAULT 0,
    reason TEXT, created REAL NOT NULL, UNIQUE (device, request));
CREATE UNIQUE INDEX IF NOT EXISTS one_job_a_device ON jobs (device)
    WHERE state IN ('uploading', 'queued', 'running');
CREATE INDEX IF NOT EXISTS jobs_in_line ON jobs (turn) WHERE turn IS NOT NULL;
CREATE TABLE IF NOT EXISTS commands (
    id TEXT PRIMARY KEY, device TEXT NOT NULL, verb TEXT NOT NULL, alert TEXT NOT NULL,
    state TEXT NOT NULL, reason TEXT, created REAL NOT NULL);
CREATE INDEX IF NOT EXISTS commands_by_device ON commands (device);
CREATE TABLE IF NOT EXISTS command_terms (command TEXT PRIMARY KEY, terms BLOB NOT NULL)
"""
