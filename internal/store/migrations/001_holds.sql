-- +goose Up
CREATE TABLE holds (
    id          TEXT PRIMARY KEY,
    digest      TEXT NOT NULL,
    agent       TEXT NOT NULL,
    card        TEXT NOT NULL,   -- JSON
    body        BYTEA,           -- dropped once the hold is over
    status      TEXT NOT NULL,
    created_ms  BIGINT NOT NULL,
    expires_ms  BIGINT NOT NULL,
    answered_by TEXT NOT NULL DEFAULT '',
    note        TEXT NOT NULL DEFAULT ''
);
CREATE INDEX holds_by_agent ON holds (agent, status);
