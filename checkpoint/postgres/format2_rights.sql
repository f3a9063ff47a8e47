-- Roles that could use a store of format 1 can go on using it.
DO $$
DECLARE
    r record;
BEGIN
    FOR r IN SELECT a.privilege_type, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS role
        FROM pg_class c, aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) a
        WHERE c.oid = $name$takeln_log$name$::regclass AND a.privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s', r.privilege_type, $name$takeln_chunks, takeln_gates, takeln_tickets, takeln_tenants$name$, r.role);
    END LOOP;
END $$;
