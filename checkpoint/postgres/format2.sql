-- Format 2 has statuses and records that earlier versions do not know, and it has
-- chunks. Processes of format 1 go on calling takeln_commit and takeln_step.
--
-- Each of these functions returns a commit's outcome: 0 if it was refused, or else
-- its thread's id, which is negated if the commit left a message in the inbox.

-- Applies one commit, which creates its thread if thread_id is 0. A call with a
-- payload, the commit's one record, is a transaction of its own. Any other comes
-- from takeln_commit2, which has made the settings and adds the records.
CREATE FUNCTION takeln_write(
    thread_id bigint, token bigint, new_seq bigint, new_updated bigint, new_summary jsonb,
    new_mark bigint, is_snapshot boolean, payload bytea,
    me bigint, old_seq bigint, new_status text, new_questions bigint, new_period bigint, new_wake bigint,
    new_taken bigint, is_ready boolean, barrier boolean, release boolean, new_fields jsonb, new_terms bigint[],
    new_name text, new_graph text, new_stamp bigint, new_queue text, new_priority bigint, new_share bigint
) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    hit      bigint;
    mail     boolean;
    settings text;
BEGIN
    IF payload IS NOT NULL THEN
        -- Unlike SET or PERFORM, an assignment runs no statement.
        settings := set_config('enable_seqscan', 'off', true) || set_config('plan_cache_mode', 'force_generic_plan', true)
            || set_config('lock_timeout', '50ms', true);
    END IF;
    IF thread_id = 0 THEN
        INSERT INTO takeln_threads AS t
            (name, graph, status, created, updated, ready, wake, questions, seq, stamp, owner, lease, summary, fields, queue, priority, share)
        VALUES (new_name, new_graph, new_status, new_updated, new_updated, CASE WHEN is_ready THEN new_updated END,
            new_wake, new_questions, new_seq, new_stamp,
            CASE WHEN release THEN 0 ELSE me END, CASE WHEN release THEN 0 ELSE token END,
            new_summary, coalesce(new_fields, '{}'), new_queue, new_priority, new_share)
        ON CONFLICT (name) DO NOTHING
        RETURNING t.id INTO hit;
    ELSE
        UPDATE takeln_threads t SET seq = new_seq, updated = new_updated, summary = new_summary,
            status = new_status, questions = new_questions, wake = new_wake,
            period = CASE WHEN new_period > t.created THEN new_period END,
            fields = coalesce(new_fields, t.fields),
            taken = greatest(t.taken, least(new_taken, t.posted)),
            ready = CASE WHEN is_ready OR t.posted > greatest(t.taken, new_taken) THEN new_updated END,
            stamp = t.stamp + (new_taken > 0 OR barrier)::integer,
            owner = CASE WHEN release THEN 0 ELSE t.owner END,
            lease = CASE WHEN release THEN 0 ELSE t.lease END
        WHERE t.id = thread_id AND t.lease = token AND t.seq = old_seq
            AND NOT (barrier AND t.posted > greatest(t.taken, new_taken))
        RETURNING t.id, t.posted > t.taken INTO hit, mail;
    END IF;
    IF NOT FOUND THEN
        RETURN 0;
    END IF;

    IF new_taken > 0 THEN
        DELETE FROM takeln_inbox m WHERE m.thread = hit AND m.id <= new_taken;
    END IF;
    IF new_fields IS NOT NULL AND thread_id <> 0 THEN
        DELETE FROM takeln_terms f WHERE f.thread = hit;
    END IF;
    IF cardinality(new_terms) > 0 THEN
        INSERT INTO takeln_terms SELECT hit, unnest(new_terms), t.created FROM takeln_threads t WHERE t.id = hit;
    END IF;
    IF payload IS NOT NULL THEN
        INSERT INTO takeln_log VALUES (hit, new_seq, new_mark, is_snapshot, payload);
    END IF;
    RETURN CASE WHEN mail THEN -hit ELSE hit END;
END $$;

-- The commonest case of takeln_write, at half its cost: one record that moves no index.
CREATE FUNCTION takeln_step2(
    thread_id bigint, token bigint, new_seq bigint, new_updated bigint, new_summary jsonb,
    new_mark bigint, is_snapshot boolean, payload bytea
) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = '50ms' AS $$
DECLARE
    mail boolean;
BEGIN
    UPDATE takeln_threads t SET seq = new_seq, updated = new_updated, summary = new_summary
    WHERE t.id = thread_id AND t.lease = token AND t.seq = new_seq - 1
    RETURNING t.posted > t.taken INTO mail;
    IF NOT FOUND THEN
        RETURN 0;
    END IF;
    INSERT INTO takeln_log VALUES (thread_id, new_seq, new_mark, is_snapshot, payload);
    RETURN CASE WHEN mail THEN -thread_id ELSE thread_id END;
END $$;

-- Applies any number of commits. Each record and chunk comes with the position of its commit, counting from 1.
CREATE FUNCTION takeln_commit2(
    me bigint, renewal bigint, patient boolean, commits jsonb,
    positions bigint[], seqs bigint[], marks bigint[], snapshots boolean[], payloads bytea[],
    chunk_positions bigint[], chunk_seqs bigint[], chunk_numbers bigint[], chunk_marks bigint[], chunk_payloads bytea[],
    expiries bigint[]
) RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    c        record;
    mail     boolean;
    outcomes bigint[] := '{}';
BEGIN
    IF NOT patient THEN
        SET LOCAL lock_timeout = '50ms';
    END IF;
    FOR c IN SELECT * FROM jsonb_to_recordset(commits) AS x(
        id bigint, token bigint, after bigint, seq bigint, updated bigint, summary jsonb,
        status text, questions bigint, period bigint, wake bigint, taken bigint, ready boolean, barrier boolean, release boolean,
        fields jsonb, terms bigint[], name text, graph text, stamp bigint, queue text, priority bigint, share bigint)
    LOOP
        IF c.seq = c.after THEN
            -- Chunks alone change no head, but the lock keeps the lease from moving until they are committed.
            SELECT t.posted > t.taken INTO mail FROM takeln_threads t
            WHERE t.id = c.id AND t.lease = c.token AND t.seq = c.after FOR NO KEY UPDATE;
            outcomes := outcomes || CASE WHEN NOT FOUND THEN 0 WHEN mail THEN -c.id ELSE c.id END;
        ELSIF c.status IS NULL THEN
            UPDATE takeln_threads t SET seq = c.seq, updated = c.updated, summary = c.summary
            WHERE t.id = c.id AND t.lease = c.token AND t.seq = c.after
            RETURNING t.posted > t.taken INTO mail;
            outcomes := outcomes || CASE WHEN NOT FOUND THEN 0 WHEN mail THEN -c.id ELSE c.id END;
        ELSE
            outcomes := outcomes || takeln_write(c.id, c.token, c.seq, c.updated, c.summary, NULL, NULL, NULL,
                me, c.after, c.status, c.questions, c.period, c.wake, c.taken, c.ready, c.barrier, c.release,
                c.fields, c.terms, c.name, c.graph, c.stamp, c.queue, c.priority, c.share);
        END IF;
    END LOOP;

    IF cardinality(positions) > 0 THEN
        INSERT INTO takeln_log
        SELECT abs(outcomes[r.position]), r.seq, r.mark, r.snapshot, r.data
        FROM unnest(positions, seqs, marks, snapshots, payloads) AS r(position, seq, mark, snapshot, data)
        WHERE outcomes[r.position] <> 0;
    END IF;
    IF cardinality(chunk_positions) > 0 THEN
        -- A commit of chunks alone leaves no trace in the head that would refuse its repeat.
        INSERT INTO takeln_chunks (thread, seq, number, mark, data)
        SELECT abs(outcomes[k.position]), k.seq, k.number, k.mark, k.data
        FROM unnest(chunk_positions, chunk_seqs, chunk_numbers, chunk_marks, chunk_payloads) AS k(position, seq, number, mark, data)
        WHERE outcomes[k.position] <> 0
        ON CONFLICT DO NOTHING;
    END IF;
    -- These are pairs of a position and a time.
    FOR i IN 1 .. coalesce(cardinality(expiries), 0) BY 2 LOOP
        IF outcomes[expiries[i]] <> 0 THEN
            PERFORM takeln_set_expiry(abs(outcomes[expiries[i]]), expiries[i + 1]);
        END IF;
    END LOOP;

    -- Last, so that the heartbeat never waits behind a batch that is itself waiting.
    IF renewal > 0 THEN
        PERFORM takeln_renew(me, renewal);
    END IF;
    RETURN outcomes;
END $$;
