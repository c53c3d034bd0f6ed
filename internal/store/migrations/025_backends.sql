-- +goose Up
CREATE TABLE backends (
    name               TEXT PRIMARY KEY,
    public_key         TEXT NOT NULL,   -- in hex; empty until it joins
    invitation         TEXT NOT NULL,   -- its SHA-256 in hex; empty once used
    invitation_ends_ms BIGINT NOT NULL,
    connected_ms       BIGINT NOT NULL  -- when it last dialled in; 0 for never
);
