-- What only replicas need. The tables that hold state are in ../migrations.

-- +goose Up
CREATE TABLE keys (
    name   TEXT PRIMARY KEY,  -- that of its file in a single gateway's state_dir
    sealed BYTEA NOT NULL     -- AES-256-GCM, under state_key
);

-- A change and the news of it commit together, whoever makes it.
-- +goose StatementBegin
CREATE FUNCTION tell_standing() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('wirelatch', 'standing');
    RETURN NULL;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION tell_hold() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('wirelatch', CASE TG_OP WHEN 'INSERT' THEN 'opened ' ELSE 'hold ' END || NEW.id);
    RETURN NULL;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION tell_revoked() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('wirelatch', 'revoked ' || NEW.id);
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER tell AFTER INSERT OR UPDATE ON holds FOR EACH ROW EXECUTE FUNCTION tell_hold();
CREATE TRIGGER tell AFTER INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION tell_standing();
CREATE TRIGGER tell AFTER INSERT OR UPDATE OR DELETE ON notes FOR EACH ROW EXECUTE FUNCTION tell_standing();
CREATE TRIGGER tell AFTER INSERT OR UPDATE ON grants FOR EACH ROW EXECUTE FUNCTION tell_standing();
CREATE TRIGGER tell AFTER UPDATE OF revoked ON tokens FOR EACH ROW EXECUTE FUNCTION tell_revoked();
CREATE TRIGGER tell AFTER INSERT OR UPDATE OF public_key OR DELETE ON peers FOR EACH ROW EXECUTE FUNCTION tell_standing();
CREATE TRIGGER tell AFTER UPDATE ON keys FOR EACH ROW EXECUTE FUNCTION tell_standing();
