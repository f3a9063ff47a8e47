-- The part of format 2 that keeps streams.

-- The greatest bigint stands for no expiry. Adding such a chunk writes to one index.
CREATE TABLE takeln_chunks (
    thread  bigint NOT NULL,
    seq     bigint NOT NULL,
    number  bigint NOT NULL,
    mark    bigint NOT NULL,
    expires bigint NOT NULL DEFAULT 9223372036854775807,
    data    bytea NOT NULL,
    PRIMARY KEY (thread, seq, number)
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE INDEX ON takeln_chunks (expires) WHERE expires < 9223372036854775807;

-- Gives an expiry to the chunks that have none, which are those after the last that has one.
CREATE FUNCTION takeln_set_expiry(thread_id bigint, new_expires bigint) RETURNS void
LANGUAGE plpgsql SET enable_sort = off SET enable_bitmapscan = off AS $$
DECLARE
    last_seq    bigint;
    last_number bigint;
BEGIN
    SELECT k.seq, k.number INTO last_seq, last_number FROM takeln_chunks k
    WHERE k.thread = thread_id AND k.expires <> 9223372036854775807 ORDER BY k.seq DESC, k.number DESC LIMIT 1;
    UPDATE takeln_chunks k SET expires = new_expires
    WHERE k.thread = thread_id AND (k.seq, k.number) > (coalesce(last_seq, 0), coalesce(last_number, 0));
END $$;

-- Removes some expired chunks, and returns whether there were any. Processes that call it at once share the work.
CREATE FUNCTION takeln_expire(clock bigint, most bigint) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    DELETE FROM takeln_chunks WHERE ctid = ANY (ARRAY(
        SELECT k.ctid FROM takeln_chunks k WHERE k.expires < 9223372036854775807 AND k.expires <= clock
        ORDER BY k.expires LIMIT most FOR UPDATE SKIP LOCKED));
    RETURN FOUND;
END $$;

-- Reads what follows a place in each of many threads. Being STABLE, it sees one moment.
--
-- Rows begin with the position of their thread among names, counting from 0. A thread's first
-- row has its last record, its stamp, and whether anything follows. The others are what follows:
-- a place, whether it is a snapshot, and its data. They stop once they hold tail_bytes, and no
-- further thread has any once all together hold budget.
CREATE FUNCTION takeln_look(names text[], seqs bigint[], numbers bigint[], clock bigint, tail_bytes bigint, budget bigint)
RETURNS TABLE (which bigint, at_seq bigint, at_number bigint, flag boolean, payload bytea)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    thread_id bigint;
    size      bigint;
BEGIN
    FOR which, thread_id, at_seq, at_number, flag IN
        SELECT x.n - 1, t.id, t.seq, t.stamp, t.seq > x.seq OR (
            SELECT true FROM takeln_chunks k WHERE k.thread = t.id AND k.seq = t.seq AND k.number > x.number AND k.expires > clock
            LIMIT 1) IS NOT NULL
        FROM unnest(names, seqs, numbers) WITH ORDINALITY AS x(name, seq, number, n)
        CROSS JOIN LATERAL (SELECT t.id, t.seq, t.stamp FROM takeln_threads t WHERE t.name = x.name LIMIT 1) t
    LOOP
        payload := NULL;
        RETURN NEXT;
        CONTINUE WHEN NOT flag OR budget <= 0;
        size := 0;
        FOR at_seq, at_number, flag, payload IN
            (SELECT l.seq, 0::bigint, l.snapshot, l.data FROM takeln_log l
                WHERE l.thread = thread_id AND l.seq > seqs[which + 1] ORDER BY l.seq LIMIT 500)
            UNION ALL (SELECT k.seq, k.number, false, k.data FROM takeln_chunks k
                WHERE k.thread = thread_id AND (k.seq, k.number) > (seqs[which + 1], numbers[which + 1]) AND k.expires > clock
                ORDER BY k.seq, k.number LIMIT 500)
            ORDER BY 1, 2 LIMIT 500
        LOOP
            RETURN NEXT;
            size := size + length(payload);
            EXIT WHEN size >= tail_bytes;
        END LOOP;
        budget := budget - size;
    END LOOP;
END $$;

-- Is takeln_rewrite, which also trims chunks.
CREATE FUNCTION takeln_rewrite2(thread_name text, first_seq bigint, was bytea, cut boolean, snapshots boolean[], payloads bytea[])
RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    result bigint := takeln_rewrite(thread_name, first_seq, was, cut, snapshots, payloads);
BEGIN
    IF result = 0 AND cut THEN
        DELETE FROM takeln_chunks k
        WHERE k.thread = (SELECT t.id FROM takeln_threads t WHERE t.name = thread_name) AND k.seq < first_seq;
    END IF;
    RETURN result;
END $$;

-- Returns 0, or -1 if there is no thread.
CREATE FUNCTION takeln_rewrite_chunks(thread_name text, seqs bigint[], numbers bigint[], payloads bytea[]) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    thread_id bigint;
    r         record;
BEGIN
    SELECT t.id INTO thread_id FROM takeln_threads t WHERE t.name = thread_name FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN -1;
    END IF;
    FOR r IN SELECT * FROM unnest(seqs, numbers, payloads) AS x(seq, number, data) LOOP
        UPDATE takeln_chunks k SET data = r.data WHERE k.thread = thread_id AND k.seq = r.seq AND k.number = r.number;
    END LOOP;
    RETURN 0;
END $$;

-- It keeps its name, so that a process of format 1 leaves no chunks behind either.
CREATE OR REPLACE FUNCTION takeln_delete(thread_id bigint, token bigint) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM takeln_threads t WHERE t.id = thread_id AND t.lease = token;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    DELETE FROM takeln_log l WHERE l.thread = thread_id;
    DELETE FROM takeln_chunks k WHERE k.thread = thread_id;
    DELETE FROM takeln_inbox m WHERE m.thread = thread_id;
    DELETE FROM takeln_terms f WHERE f.thread = thread_id;
    RETURN true;
END $$;
