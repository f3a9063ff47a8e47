-- The part of format 2 that locks the threads until it commits, and so comes last.

-- Waiting for this lock holds up no step, and makes autovacuum give way.
SET LOCAL lock_timeout = '5s';
LOCK takeln_threads IN SHARE UPDATE EXCLUSIVE MODE;

-- Steps queue behind a wait for this one, so the migration soon gives up, and is tried again.
SET LOCAL lock_timeout = '20ms';
ALTER TABLE takeln_threads ADD share bigint;

-- A thread of format 1 has no share, but may have a priority.
CREATE INDEX ON takeln_threads (graph, coalesce(share, (priority - 2) << 60, 0), coalesce(ready, wake), id)
WHERE CASE owner WHEN 0 THEN ready WHEN -2 THEN coalesce(ready, wake) END <> 0;
