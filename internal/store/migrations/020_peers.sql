-- +goose Up
CREATE TABLE peers (
    id          TEXT PRIMARY KEY,
    name        TEXT NOT NULL UNIQUE,
    number      INTEGER NOT NULL UNIQUE,  -- of its address; its join code has the next
    public_key  TEXT UNIQUE,              -- NULL until it has joined
    terms       TEXT NOT NULL,            -- JSON
    seen_ms     BIGINT NOT NULL DEFAULT 0,
    seen_from   TEXT NOT NULL DEFAULT ''
);
