-- Rows are only ever added, so that a cluster needs no right but INSERT.
CREATE SCHEMA IF NOT EXISTS driftstamp;

CREATE TABLE driftstamp.archive (
    -- Tells a cluster whether this is the archive that it has been copying to.
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    version integer NOT NULL
);
INSERT INTO driftstamp.archive (version) VALUES (0);
GRANT SELECT ON driftstamp.archive TO PUBLIC;

CREATE TABLE driftstamp.entries (
    id uuid PRIMARY KEY,
    time timestamptz NOT NULL,
    cluster text NOT NULL,
    name text NOT NULL,
    action text NOT NULL,
    outcome text NOT NULL,
    identity text NOT NULL,
    username text NOT NULL,
    person text NOT NULL,
    app text NOT NULL,
    namespace text NOT NULL,
    destination text NOT NULL,
    api_group text NOT NULL,
    kind text NOT NULL,
    object text NOT NULL,
    reason text NOT NULL,
    -- The object's resourceVersion before the write. It orders the entries that have no microsecond.
    object_version bigint NOT NULL,
    -- Not jsonb, which would reorder the keys in users' values.
    spec json NOT NULL
);
CREATE INDEX ON driftstamp.entries (time);
CREATE INDEX ON driftstamp.entries (object, time);
CREATE INDEX ON driftstamp.entries (lower(username) text_pattern_ops, time);
CREATE INDEX ON driftstamp.entries (lower(person) text_pattern_ops, time);

-- Each state that an entry's status has been in.
CREATE TABLE driftstamp.statuses (
    entry uuid NOT NULL,
    digest text NOT NULL,
    -- A status only ever gains. Its resourceVersion breaks ties, and may start anew after a restore.
    progress bigint NOT NULL,
    version bigint NOT NULL,
    status json NOT NULL,
    PRIMARY KEY (entry, digest)
);

CREATE VIEW driftstamp.history AS
SELECT
    entries.*,
    coalesce(latest.status ->> 'end', '') AS ended,
    coalesce((latest.status ->> 'count')::integer, 1) AS count,
    coalesce((latest.status ->> 'lastTime')::timestamptz, entries.time) AS last_time,
    coalesce(latest.status, '{}') AS status
FROM driftstamp.entries
LEFT JOIN LATERAL (
    SELECT status FROM driftstamp.statuses WHERE entry = entries.id ORDER BY progress DESC, version DESC LIMIT 1
) AS latest ON true;

CREATE VIEW driftstamp.changes AS
SELECT
    id, time, cluster, action, outcome, username, person, app, namespace, kind, object, reason,
    change ->> 'path' AS path,
    change ->> 'op' AS op,
    (change -> 'old')::jsonb AS old,
    (change -> 'new')::jsonb AS new,
    CASE
        WHEN change ->> 'putBack' IS NOT NULL OR change ->> 'routine' IS NOT NULL OR ended = '' THEN ''
        ELSE coalesce(its_end ->> 'how', 'live')
    END AS ended,
    (its_end ->> 'time')::timestamptz AS ended_at,
    its_end ->> 'user' AS ended_by,
    its_end ->> 'revision' AS revision
FROM driftstamp.history
CROSS JOIN LATERAL json_array_elements(spec -> 'changes') WITH ORDINALITY AS listed (change, place)
LEFT JOIN LATERAL (
    SELECT its_end FROM json_array_elements(status -> 'ends') AS its_end
    WHERE (its_end -> 'changes')::jsonb @> to_jsonb(place - 1)
) AS found ON true;
