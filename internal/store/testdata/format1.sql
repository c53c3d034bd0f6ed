-- A state database as format 1 left it. Never change this file: add another.
CREATE TABLE goose_db_version (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    version_id INTEGER NOT NULL,
    is_applied INTEGER NOT NULL,
    tstamp TIMESTAMP DEFAULT (datetime('now'))
);
INSERT INTO goose_db_version (version_id, is_applied) VALUES (0, 1), (1, 1);

CREATE TABLE holds (
    id          TEXT PRIMARY KEY,
    digest      TEXT NOT NULL,
    agent       TEXT NOT NULL,
    card        TEXT NOT NULL,
    body        BYTEA,
    status      TEXT NOT NULL,
    created_ms  BIGINT NOT NULL,
    expires_ms  BIGINT NOT NULL,
    answered_by TEXT NOT NULL DEFAULT '',
    note        TEXT NOT NULL DEFAULT ''
);
CREATE INDEX holds_by_agent ON holds (agent, status);

INSERT INTO holds VALUES (
    'k3tq7mzp2a', 'digest', 'coder',
    '{"agent":"coder","endpoint":"api","rules":["changes"],"reason":"It changes orders","effects":["post /orders"],"text":"POST /orders","params":["1"],"details":["X-Mode: fast"],"body_size":2,"in_transaction":true}',
    X'00FF', 'approved', 1700000000000, 32500000000000, 'operator', 'checked'
);
