-- The part of format 2 that keeps gates.

-- A gate's row is rewritten for each permit, so it is left room to stay on its page, and is not compressed.
CREATE TABLE takeln_gates (
    name    text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    data    bytea NOT NULL
) WITH (fillfactor = 10);

ALTER TABLE takeln_gates ALTER data SET STORAGE EXTERNAL;

CREATE TABLE takeln_tickets (
    gate   text COLLATE "C" NOT NULL,
    place  text COLLATE "C" NOT NULL,
    thread text COLLATE "C" NOT NULL,
    data   bytea NOT NULL,
    PRIMARY KEY (thread, gate)
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE INDEX ON takeln_tickets (gate, place);

-- Returns whether the gate had the version. A ticket with an empty place is removed.
CREATE FUNCTION takeln_save_gate(gate_name text, old_version bigint, payload bytea, threads text[], places text[], payloads bytea[])
RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF old_version = 0 THEN
        INSERT INTO takeln_gates VALUES (gate_name, 1, payload) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE takeln_gates g SET version = old_version + 1, data = payload WHERE g.name = gate_name AND g.version = old_version;
    END IF;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    FOR i IN 1 .. cardinality(threads) LOOP
        IF places[i] = '' THEN
            -- Adding nothing to the name keeps the planner off the index of the line, which may be long.
            DELETE FROM takeln_tickets k WHERE k.thread = threads[i] AND k.gate || '' = gate_name;
        ELSE
            INSERT INTO takeln_tickets VALUES (gate_name, places[i], threads[i], payloads[i])
            ON CONFLICT (thread, gate) DO UPDATE SET place = excluded.place, data = excluded.data;
        END IF;
    END LOOP;
    RETURN true;
END $$;

-- As in format 1, but a thread that was left at a gate is due ahead of all others while its only message is a summons.
CREATE OR REPLACE FUNCTION takeln_post(thread_name text, seen bigint, new_key bytea, payload bytea) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    head record;
BEGIN
    SELECT t.id, t.posted, t.lease INTO head FROM takeln_threads t
    WHERE t.name = thread_name AND t.stamp = seen FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN coalesce((SELECT -2 FROM takeln_threads t WHERE t.name = thread_name), -1);
    END IF;
    IF EXISTS (SELECT FROM takeln_inbox m WHERE m.thread = head.id AND m.key = new_key) THEN
        RETURN -2;
    END IF;
    INSERT INTO takeln_inbox VALUES (head.id, head.posted + 1, new_key, payload);
    UPDATE takeln_threads t SET posted = t.posted + 1, ready = CASE
        WHEN payload = decode('01', 'hex') AND t.status = 'queued' AND t.ready IS NULL THEN 0
        ELSE coalesce(nullif(t.ready, 0), t.updated) END
    WHERE t.id = head.id;
    RETURN head.lease;
END $$;
