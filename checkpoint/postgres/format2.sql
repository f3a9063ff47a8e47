-- Format 2 has statuses and records that earlier versions do not know, in the same
-- tables. Processes of format 1 go on calling takeln_commit and takeln_step.

-- Returns the id of each commit's thread, or 0 where the commit was refused.
-- Each record comes with the position of its commit, counting from 1.
CREATE FUNCTION takeln_commit2(
    me bigint, renewal bigint, patient boolean, commits jsonb,
    positions bigint[], seqs bigint[], marks bigint[], snapshots boolean[], payloads bytea[],
    OUT hits bigint[], OUT mail boolean[]
)
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    c    record;
    hit  bigint;
    unread boolean;
BEGIN
    IF NOT patient THEN
        SET LOCAL lock_timeout = '50ms';
    END IF;
    FOR c IN SELECT * FROM jsonb_to_recordset(commits) AS x(
        id bigint, token bigint, after bigint, seq bigint, updated bigint, summary jsonb,
        status text, questions bigint, period bigint, wake bigint, taken bigint, ready boolean, barrier boolean, release boolean,
        fields jsonb, terms bigint[], name text, graph text, stamp bigint, queue text, priority bigint)
    LOOP
        IF c.status IS NULL THEN
            UPDATE takeln_threads t SET seq = c.seq, updated = c.updated, summary = c.summary
            WHERE t.id = c.id AND t.lease = c.token AND t.seq = c.after
            RETURNING t.id, t.posted > t.taken INTO hit, unread;
        ELSE
            IF c.id = 0 THEN
                INSERT INTO takeln_threads AS t
                    (name, graph, status, created, updated, ready, wake, questions, seq, stamp, owner, lease, summary, fields, queue, priority)
                VALUES (c.name, c.graph, c.status, c.updated, c.updated, CASE WHEN c.ready THEN c.updated END,
                    c.wake, c.questions, c.seq, c.stamp,
                    CASE WHEN c.release THEN 0 ELSE me END, CASE WHEN c.release THEN 0 ELSE c.token END,
                    c.summary, coalesce(c.fields, '{}'), c.queue, c.priority)
                ON CONFLICT (name) DO NOTHING
                RETURNING t.id, t.posted > t.taken INTO hit, unread;
            ELSE
                UPDATE takeln_threads t SET seq = c.seq, updated = c.updated, summary = c.summary,
                    status = c.status, questions = c.questions, wake = c.wake,
                    period = CASE WHEN c.period > t.created THEN c.period END,
                    fields = coalesce(c.fields, t.fields),
                    taken = greatest(t.taken, least(c.taken, t.posted)),
                    ready = CASE WHEN c.ready OR t.posted > greatest(t.taken, c.taken) THEN c.updated END,
                    stamp = t.stamp + (c.taken > 0 OR c.barrier)::integer,
                    owner = CASE WHEN c.release THEN 0 ELSE t.owner END,
                    lease = CASE WHEN c.release THEN 0 ELSE t.lease END
                WHERE t.id = c.id AND t.lease = c.token AND t.seq = c.after
                    AND NOT (c.barrier AND t.posted > greatest(t.taken, c.taken))
                RETURNING t.id, t.posted > t.taken INTO hit, unread;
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
        mail := mail || coalesce(unread, false);
    END LOOP;

    INSERT INTO takeln_log
    SELECT hits[r.position], r.seq, r.mark, r.snapshot, r.data
    FROM unnest(positions, seqs, marks, snapshots, payloads) AS r(position, seq, mark, snapshot, data)
    WHERE hits[r.position] <> 0;

    -- Last, so that the heartbeat never waits behind a batch that is itself waiting.
    IF renewal > 0 THEN
        PERFORM takeln_renew(me, renewal);
    END IF;
END $$;

-- The commonest case of takeln_commit, at half its cost: one record that moves no index.
CREATE FUNCTION takeln_step2(
    thread_id bigint, token bigint, new_seq bigint, new_updated bigint, new_summary jsonb,
    new_mark bigint, is_snapshot boolean, payload bytea
) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = '50ms' AS $$
DECLARE
    unread bigint;
BEGIN
    UPDATE takeln_threads t SET seq = new_seq, updated = new_updated, summary = new_summary
    WHERE t.id = thread_id AND t.lease = token AND t.seq = new_seq - 1
    RETURNING t.posted - t.taken INTO unread;
    IF NOT FOUND THEN
        RETURN -1;
    END IF;
    INSERT INTO takeln_log VALUES (thread_id, new_seq, new_mark, is_snapshot, payload);
    RETURN unread;
END $$;
