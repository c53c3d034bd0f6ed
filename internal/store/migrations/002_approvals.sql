-- +goose Up
ALTER TABLE holds ADD COLUMN votes TEXT NOT NULL DEFAULT 'null';    -- JSON
ALTER TABLE holds ADD COLUMN vote_count INTEGER NOT NULL DEFAULT 0;
ALTER TABLE holds ADD COLUMN outcome TEXT NOT NULL DEFAULT 'null';  -- JSON

-- What each approver has been told of a hold that is not over for it.
CREATE TABLE showings (
    hold     TEXT NOT NULL,
    approver TEXT NOT NULL,
    state    TEXT NOT NULL,
    memo     TEXT NOT NULL,
    PRIMARY KEY (hold, approver)
);

CREATE TABLE orders (
    agent    TEXT PRIMARY KEY,  -- '' for all
    mode     TEXT NOT NULL,
    given_by TEXT NOT NULL,
    reason   TEXT NOT NULL,
    since_ms BIGINT NOT NULL
);

CREATE TABLE notes (
    agent    TEXT PRIMARY KEY,
    note     TEXT NOT NULL,
    given_by TEXT NOT NULL
);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,  -- never the token itself
    agent      TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    expires_ms BIGINT NOT NULL,
    revoked    TEXT               -- JSON
);

CREATE TABLE grants (
    id         TEXT PRIMARY KEY,
    sealed     TEXT NOT NULL,     -- the grant, signed
    expires_ms BIGINT NOT NULL,
    revoked    TEXT               -- JSON
);
