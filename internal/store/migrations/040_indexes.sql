-- +goose Up
ALTER TABLE tokens ADD COLUMN kept_ms BIGINT NOT NULL DEFAULT 0;  -- until when the row is kept
UPDATE tokens SET kept_ms = expires_ms + 604800000;

CREATE INDEX tokens_by_keeping ON tokens (kept_ms);
CREATE INDEX tokens_revoked ON tokens (expires_ms) WHERE revoked IS NOT NULL;
CREATE INDEX holds_by_status ON holds (status, expires_ms);
