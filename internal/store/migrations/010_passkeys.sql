-- +goose Up
CREATE TABLE passkeys (
    id         TEXT PRIMARY KEY, -- the credential's, in base64url
    person     TEXT NOT NULL,
    handle     TEXT NOT NULL,    -- what the authenticator knows the person by
    credential TEXT NOT NULL,    -- JSON: the public key, its flags and its counter
    created_ms BIGINT NOT NULL,
    used_ms    BIGINT NOT NULL
);
