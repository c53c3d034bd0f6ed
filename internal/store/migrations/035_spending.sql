-- +goose Up
CREATE TABLE spending (
    agent     TEXT   NOT NULL,
    rule_name TEXT   NOT NULL,
    until_ms  BIGINT NOT NULL, -- when it stops counting; 0 in the row that spenders lock
    actions   BIGINT NOT NULL,
    changed   BIGINT NOT NULL, -- rows
    PRIMARY KEY (agent, rule_name, until_ms)
);
