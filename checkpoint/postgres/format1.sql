-- Format 1. docs/stores.md says what the columns mean. Each name here is
-- qualified with the store's schema before it is run.

CREATE TABLE takeln_format (version integer NOT NULL);
INSERT INTO takeln_format VALUES (1);

CREATE TABLE takeln_owners (
    id      bigint PRIMARY KEY,
    expires timestamptz NOT NULL
);

-- The spare room lets a step update its thread's row without touching an index.
CREATE TABLE takeln_threads (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created   bigint NOT NULL,
    updated   bigint NOT NULL,
    questions bigint NOT NULL,
    seq       bigint NOT NULL,
    stamp     bigint NOT NULL,
    posted    bigint NOT NULL DEFAULT 0,
    taken     bigint NOT NULL DEFAULT 0,
    owner     bigint NOT NULL,
    lease     bigint NOT NULL,
    period    bigint,
    ready     bigint,
    wake      bigint,
    job       bigint,
    priority  bigint,
    queue     text,
    name      text COLLATE "C" NOT NULL UNIQUE,
    graph     text COLLATE "C" NOT NULL,
    status    text COLLATE "C" NOT NULL,
    summary   jsonb NOT NULL,
    fields    jsonb NOT NULL
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.02);

CREATE INDEX ON takeln_threads (graph, status, created, id);
CREATE INDEX ON takeln_threads (created, id) WHERE questions > 0;
CREATE INDEX ON takeln_threads (period, created) WHERE period IS NOT NULL;
CREATE INDEX ON takeln_threads (owner, graph, ready, id) WHERE owner <> 0 OR ready IS NOT NULL;
CREATE INDEX ON takeln_threads (owner, graph, wake, id) WHERE ready IS NULL AND wake IS NOT NULL;
CREATE INDEX ON takeln_threads (owner) WHERE posted > taken;
CREATE INDEX ON takeln_threads (job) WHERE owner = -1;

CREATE TABLE takeln_log (
    thread   bigint NOT NULL,
    seq      bigint NOT NULL,
    mark     bigint NOT NULL,
    snapshot boolean NOT NULL,
    data     bytea NOT NULL,
    PRIMARY KEY (thread, seq)
);

CREATE TABLE takeln_inbox (
    thread bigint NOT NULL,
    id     bigint NOT NULL,
    key    bytea NOT NULL,
    data   bytea NOT NULL,
    PRIMARY KEY (thread, id)
);

CREATE TABLE takeln_terms (
    thread  bigint NOT NULL,
    term    bigint NOT NULL,
    created bigint NOT NULL,
    PRIMARY KEY (thread, term)
);

CREATE INDEX ON takeln_terms (term, created, thread);

CREATE SEQUENCE takeln_bell MINVALUE 0;

-- Each write is one call of a function. It costs one round trip, holds no lock
-- while it waits for a client that may have stalled, and keeps its plans in the
-- server, where a pooler cannot lose them. Those plans must suit the tables
-- once they have grown, so they may not scan them.

CREATE FUNCTION takeln_renew(me bigint, micros bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO takeln_owners VALUES (me, clock_timestamp() + micros * interval '1 microsecond')
    ON CONFLICT (id) DO UPDATE SET expires = excluded.expires;
END $$;

-- Returns the id of each commit's thread, or 0 where the commit was refused.
-- Each record comes with the position of its commit, counting from 1.
CREATE FUNCTION takeln_commit(
    me bigint, renewal bigint, patient boolean, commits jsonb,
    positions bigint[], seqs bigint[], marks bigint[], snapshots boolean[], payloads bytea[]
) RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    c    record;
    hit  bigint;
    hits bigint[] := '{}';
BEGIN
    IF NOT patient THEN
        SET LOCAL lock_timeout = '50ms';
    END IF;
    FOR c IN SELECT * FROM jsonb_to_recordset(commits) AS x(
        id bigint, token bigint, after bigint, seq bigint, updated bigint, summary jsonb,
        status text, questions bigint, period bigint, wake bigint, taken bigint, barrier boolean, release boolean,
        fields jsonb, terms bigint[], name text, graph text, stamp bigint, queue text, priority bigint)
    LOOP
        IF c.status IS NULL THEN
            UPDATE takeln_threads t SET seq = c.seq, updated = c.updated, summary = c.summary
            WHERE t.id = c.id AND t.lease = c.token AND t.seq = c.after
            RETURNING t.id INTO hit;
        ELSE
            IF c.id = 0 THEN
                INSERT INTO takeln_threads AS t
                    (name, graph, status, created, updated, ready, wake, questions, seq, stamp, owner, lease, summary, fields, queue, priority)
                VALUES (c.name, c.graph, c.status, c.updated, c.updated, CASE WHEN c.status = 'running' THEN c.updated END,
                    c.wake, c.questions, c.seq, c.stamp,
                    CASE WHEN c.release THEN 0 ELSE me END, CASE WHEN c.release THEN 0 ELSE c.token END,
                    c.summary, coalesce(c.fields, '{}'), c.queue, c.priority)
                ON CONFLICT (name) DO NOTHING
                RETURNING t.id INTO hit;
            ELSE
                UPDATE takeln_threads t SET seq = c.seq, updated = c.updated, summary = c.summary,
                    status = c.status, questions = c.questions, wake = c.wake,
                    period = CASE WHEN c.period > t.created THEN c.period END,
                    fields = coalesce(c.fields, t.fields),
                    taken = greatest(t.taken, least(c.taken, t.posted)),
                    ready = CASE WHEN c.status = 'running' OR t.posted > greatest(t.taken, c.taken) THEN c.updated END,
                    stamp = t.stamp + (c.taken > 0 OR c.barrier)::integer,
                    owner = CASE WHEN c.release THEN 0 ELSE t.owner END,
                    lease = CASE WHEN c.release THEN 0 ELSE t.lease END
                WHERE t.id = c.id AND t.lease = c.token AND t.seq = c.after
                    AND NOT (c.barrier AND t.posted > greatest(t.taken, c.taken))
                RETURNING t.id INTO hit;
            END IF;
            IF hit IS NOT NULL AND c.taken > 0 THEN
                DELETE FROM takeln_inbox m WHERE m.thread = hit AND m.id <= c.taken;
            END IF;
            IF hit IS NOT NULL AND c.fields IS NOT NULL THEN
                DELETE FROM takeln_terms f WHERE f.thread = hit;
                INSERT INTO takeln_terms SELECT hit, unnest(c.terms), t.created FROM takeln_threads t WHERE t.id = hit;
            END IF;
        END IF;
        hits := hits || coalesce(hit, 0);
    END LOOP;

    INSERT INTO takeln_log
    SELECT hits[r.position], r.seq, r.mark, r.snapshot, r.data
    FROM unnest(positions, seqs, marks, snapshots, payloads) AS r(position, seq, mark, snapshot, data)
    WHERE hits[r.position] <> 0;

    -- Last, so that the heartbeat never waits behind a batch that is itself waiting.
    IF renewal > 0 THEN
        PERFORM takeln_renew(me, renewal);
    END IF;
    RETURN hits;
END $$;

-- The commonest case of takeln_commit, at half its cost: one record that moves no index.
CREATE FUNCTION takeln_step(
    thread_id bigint, token bigint, new_seq bigint, new_updated bigint, new_summary jsonb,
    new_mark bigint, is_snapshot boolean, payload bytea
) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = '50ms' AS $$
BEGIN
    UPDATE takeln_threads t SET seq = new_seq, updated = new_updated, summary = new_summary
    WHERE t.id = thread_id AND t.lease = token AND t.seq = new_seq - 1;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    INSERT INTO takeln_log VALUES (thread_id, new_seq, new_mark, is_snapshot, payload);
    RETURN true;
END $$;

CREATE FUNCTION takeln_hand(me bigint, renewal bigint, thread_id bigint, from_token bigint, to_token bigint)
RETURNS TABLE (last_seq bigint, pending boolean)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY UPDATE takeln_threads t
    SET owner = CASE WHEN to_token = 0 THEN 0 ELSE me END, lease = to_token,
        ready = CASE WHEN t.ready IS NOT NULL THEN t.updated END
    WHERE t.id = thread_id AND t.lease = from_token
    RETURNING t.seq, coalesce(t.ready, t.wake) IS NOT NULL;
    IF renewal > 0 THEN
        PERFORM takeln_renew(me, renewal);
    END IF;
END $$;

-- The commonest case of takeln_hand, for many threads at once and without
-- reading them first. It passes over any that is held, locked or unknown.
CREATE FUNCTION takeln_take(me bigint, renewal bigint, names text[], tokens bigint[])
RETURNS TABLE (place bigint, thread_id bigint, last_seq bigint)
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    FOR i IN 1 .. cardinality(names) LOOP
        RETURN QUERY UPDATE takeln_threads t
        SET owner = me, lease = tokens[i], ready = CASE WHEN t.ready IS NOT NULL THEN t.updated END
        WHERE t.id = (SELECT f.id FROM takeln_threads f WHERE f.name = names[i] AND f.lease = 0 FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING i - 1::bigint, t.id, t.seq;
    END LOOP;
    IF renewal > 0 THEN
        PERFORM takeln_renew(me, renewal);
    END IF;
END $$;

-- Returns the token of the thread's lease, -1 if there is no thread, or -2 if the message is stale.
CREATE FUNCTION takeln_post(thread_name text, seen bigint, new_key bytea, payload bytea) RETURNS bigint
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
    UPDATE takeln_threads t SET posted = t.posted + 1, ready = coalesce(t.ready, t.updated) WHERE t.id = head.id;
    RETURN head.lease;
END $$;

-- Returns 0, -1 if there is no thread, or -2 if the log is not as it was.
CREATE FUNCTION takeln_rewrite(thread_name text, first_seq bigint, was bytea, cut boolean, snapshots boolean[], payloads bytea[])
RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    head record;
    r    record;
BEGIN
    SELECT t.id, t.seq INTO head FROM takeln_threads t WHERE t.name = thread_name FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN -1;
    END IF;
    IF first_seq > head.seq - cardinality(payloads) + 1
        OR NOT EXISTS (SELECT FROM takeln_log l WHERE l.thread = head.id AND l.seq = first_seq AND l.data = was) THEN
        RETURN -2;
    END IF;
    FOR r IN SELECT * FROM unnest(snapshots, payloads) WITH ORDINALITY AS x(snapshot, data, n) LOOP
        UPDATE takeln_log l SET snapshot = r.snapshot, data = r.data WHERE l.thread = head.id AND l.seq = first_seq + r.n - 1;
    END LOOP;
    IF cut THEN
        DELETE FROM takeln_log l WHERE l.thread = head.id AND l.seq < first_seq;
    END IF;
    RETURN 0;
END $$;

CREATE FUNCTION takeln_delete(thread_id bigint, token bigint) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM takeln_threads t WHERE t.id = thread_id AND t.lease = token;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    DELETE FROM takeln_log l WHERE l.thread = thread_id;
    DELETE FROM takeln_inbox m WHERE m.thread = thread_id;
    DELETE FROM takeln_terms f WHERE f.thread = thread_id;
    RETURN true;
END $$;
