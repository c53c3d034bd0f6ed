-- +goose Up
-- A copy, for searching, of what each replica has on its own disk. Names are bytes
-- because an agent chooses some of them, and may put in what TEXT refuses.
CREATE TABLE audit_records (
    micros    BIGINT NOT NULL,
    id        TEXT COLLATE "C" NOT NULL,
    subject   BYTEA NOT NULL,    -- its id, or an outcome's decision's
    kind      BYTEA NOT NULL,
    verdict   BYTEA NOT NULL,
    agent     BYTEA NOT NULL,
    endpoint  BYTEA NOT NULL,
    rule_name BYTEA NOT NULL,
    hold      BYTEA NOT NULL,
    line      TEXT COLLATE "C" NOT NULL,  -- as in the file
    PRIMARY KEY (micros, id)
);
CREATE INDEX audit_by_subject ON audit_records (subject);
CREATE INDEX audit_by_agent ON audit_records (agent, micros, id) WHERE kind = 'decision';
CREATE INDEX audit_by_hold ON audit_records (hold) WHERE hold <> '';
CREATE INDEX audit_refusals ON audit_records (micros, id) WHERE verdict IN ('hold', 'deny');
CREATE INDEX audit_events ON audit_records (micros, id) WHERE kind = 'event';
