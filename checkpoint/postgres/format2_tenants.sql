-- The part of format 2 that takes tenants in turn.

-- Workers keep here the scheduled_at of each tenant's last job, while it may still be queued.
CREATE TABLE takeln_tenants (
    queue    text COLLATE "C" NOT NULL,
    priority bigint NOT NULL,
    tenant   text COLLATE "C" NOT NULL,
    last     bigint NOT NULL,
    PRIMARY KEY (queue, priority, tenant)
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE INDEX ON takeln_tenants (queue, priority, last);

-- It passes over a thread that is locked, or has been taken or given a job since it was read.
CREATE FUNCTION takeln_gather(ids bigint[], tokens bigint[], seqs bigint[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    UPDATE takeln_threads SET owner = -2, lease = 0 WHERE id = ANY (ARRAY(
        SELECT t.id FROM unnest(ids, tokens, seqs) AS x(id, token, seq) CROSS JOIN LATERAL (
            SELECT f.id FROM takeln_threads f WHERE f.id = x.id AND f.lease = x.token AND f.seq = x.seq AND f.owner + 0 >= 0
            FOR NO KEY UPDATE SKIP LOCKED) t));
END $$;
