"""The queries of one project's job history in one region. They filter and deduplicate, so that few rows come back."""

from governance.bigquery.sql import information_schema
from governance.jobs import ANONYMOUS, TEMPORARY

MAX_LOOKUPS = 20_000
MAX_QUERIES = 5_000
HOPS = 6
"""How many jobs deep one query follows. A recursive query cannot tell that a cycle has nothing more to give."""

_NAME = "CONCAT({0}.project_id, '.', {0}.dataset_id, '.', REGEXP_REPLACE({0}.table_id, r'[$@].*', ''))"
# What differs from one run of a scheduled query to the next, and moves no value: dates, run ids, dbt's header.
VARIES = r"""^\s*/\*[^*]*\*/|'\d{4}-\d\d-\d\d[\d:. T+Z-]*'|'[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}'"""
LITERALS = r"""'[^'\\\n]*'|\b\d+\b"""

# The statements of a script or a session are one unit, since variables carry values between them.
_JOBS = f"""\
jobs AS (
  SELECT
    job_id, job_type, statement_type, parent_job_id, query, start_time, end_time,
    COALESCE(user_email, principal_subject, '') AS account,
    transaction_id IS NOT NULL AS in_transaction,
    COALESCE(session_info.session_id, parent_job_id, job_id) AS unit,
    IF(statement_type = 'SCRIPT', NULL, {_NAME.format("destination_table")}) AS destination,
    ARRAY(SELECT {_NAME.format("listed")} AS name FROM UNNEST(referenced_tables) AS listed ORDER BY name) AS tables_read
  FROM {{schema}}.JOBS
  WHERE creation_time >= TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL @days DAY)
    AND (statement_type = 'SCRIPT' OR (state = 'DONE' AND error_result.reason IS NULL AND cache_hit IS NOT TRUE))
)"""

_EDGES = f"""\
units AS (
  SELECT ARRAY_CONCAT_AGG(tables_read) AS sources, ARRAY_AGG(destination IGNORE NULLS) AS targets
  FROM jobs WHERE job_type = 'QUERY' GROUP BY unit
),
edges AS (
  SELECT DISTINCT LOWER(source) AS source, LOWER(target) AS target
  FROM units CROSS JOIN UNNEST(sources) AS source CROSS JOIN UNNEST(targets) AS target
  WHERE NOT REGEXP_CONTAINS(source, r'{TEMPORARY}') AND NOT REGEXP_CONTAINS(target, r'{TEMPORARY}')
)"""

# Each hop names the one before only once, since BigQuery plans a CTE anew for each mention.
_HOP = """\
hop_{1} AS (
  SELECT IF(step = 0, known.name, edges.target) AS name, MIN(known.hop + step) AS hop
  FROM hop_{0} AS known LEFT JOIN edges ON edges.source = known.name CROSS JOIN UNNEST([0, 1]) AS step
  WHERE step = 0 OR edges.target IS NOT NULL
  GROUP BY 1
)"""
_HOPS = ",\n".join(_HOP.format(number, number + 1) for number in range(HOPS))

REACHED = f"""\
WITH {_JOBS},
{_EDGES},
hop_0 AS (SELECT name, 0 AS hop FROM UNNEST(@tables) AS name),
{_HOPS},
sources AS (SELECT DISTINCT source FROM edges),
targets AS (SELECT LOWER(destination) AS target, MIN(destination) AS written FROM jobs GROUP BY 1)
SELECT COALESCE(name, source) AS name, hop, written
FROM hop_{HOPS} FULL JOIN sources ON source = name LEFT JOIN targets ON target = name
WHERE (name IS NULL AND ENDS_WITH(source, '*'))
  OR (hop = 0 AND written IS NOT NULL)
  OR (hop > 0 AND (source IS NOT NULL OR NOT REGEXP_CONTAINS(name, r'{ANONYMOUS}') OR name IN UNNEST(@results)))"""
"""What is made from @tables, with a query's own results only if a job reads them or they are among @results.

Also those of @tables that a job writes to and, with no hop, each wildcard that is read.
`written` is the name as a job spelt it.
"""

WRITES = f"""\
WITH {_JOBS},
scripts AS (
  SELECT
    unit, MIN(start_time) AS script_started, ARRAY_CONCAT_AGG(tables_read) AS script_reads,
    STRING_AGG(IF(parent_job_id IS NULL AND statement_type != 'SELECT', query, NULL), '\\n;\\n' ORDER BY start_time)
      AS script
  FROM jobs WHERE unit != job_id OR statement_type = 'SCRIPT' GROUP BY unit
),
runs AS (
  SELECT
    *,
    ARRAY(SELECT DISTINCT name FROM UNNEST(script_reads) AS name WHERE NOT REGEXP_CONTAINS(name, r'{TEMPORARY}')
          ORDER BY name) AS all_reads,
    ARRAY(SELECT name FROM UNNEST(tables_read) AS name WHERE NOT REGEXP_CONTAINS(name, r'{TEMPORARY}') ORDER BY name)
      AS own_reads
  FROM jobs LEFT JOIN scripts USING (unit)
  WHERE job_type IN ('QUERY', 'LOAD') AND COALESCE(statement_type, '') != 'SCRIPT'
    AND NOT REGEXP_CONTAINS(COALESCE(destination, ''), r'{TEMPORARY}')
    AND CASE statement_type
      WHEN 'ALTER_TABLE' THEN REGEXP_CONTAINS(query, r'(?i)\\b(ADD|DROP|RENAME)\\b')
      WHEN 'DELETE' THEN REGEXP_CONTAINS(query, r'(?i)\\bWHERE\\s+(TRUE|1\\s*=\\s*1)\\b')
      WHEN 'INSERT' THEN unit != job_id OR ARRAY_LENGTH(tables_read) > 1
        OR REGEXP_CONTAINS(query, r'(?i)\\b(SELECT|FROM)\\b')
      ELSE TRUE END
),
wanted AS (
  SELECT *, STRUCT(job_id, start_time, end_time, script_started) AS run FROM runs
  WHERE LOWER(destination) IN UNNEST(@tables)
    OR ((statement_type IN ('EXPORT_DATA', 'CREATE_MODEL') OR (destination IS NULL AND statement_type != 'SELECT'))
      AND EXISTS(SELECT 1 FROM UNNEST(ARRAY_CONCAT(own_reads, all_reads)) AS name WHERE LOWER(name) IN UNNEST(@tables)))
    OR (@is_first AND statement_type = 'ALTER_TABLE' AND REGEXP_CONTAINS(query, r'(?i)\\bRENAME\\b'))
    OR (@is_first AND STARTS_WITH(statement_type, 'CREATE') AND ARRAY_LENGTH(tables_read) = 0
      AND REGEXP_CONTAINS(query, r'(?i)\\b(CLONE|COPY|VIEW)\\b'))
    OR (@is_first AND statement_type IN ('CREATE_FUNCTION', 'CREATE_TABLE_FUNCTION', 'CREATE_PROCEDURE'))
)
SELECT
  IF(statement_type = 'EXPORT_DATA', NULL, destination) AS target, account, in_transaction,
  ANY_VALUE(query) AS statement, ANY_VALUE(script) AS whole_script,
  ANY_VALUE(own_reads) AS sources, ANY_VALUE(all_reads) AS script_sources, COUNT(*) AS times,
  ARRAY_AGG(run ORDER BY end_time LIMIT 1) AS earliest, ARRAY_AGG(run ORDER BY end_time DESC LIMIT 2) AS latest
FROM wanted
GROUP BY
  1, 2, 3, TO_JSON_STRING(own_reads), TO_JSON_STRING(all_reads),
  MD5(REGEXP_REPLACE(query, @varies, '?')), MD5(REGEXP_REPLACE(script, @varies, '?'))"""
"""Each statement that writes to @tables or exports from them, once, with its first run and its last two.

BigQuery may list no table for a rename, a clone or a view, so the first query takes all such statements. It also
takes each definition of a routine.
"""

TRANSFERS = f"""\
WITH {_JOBS},
sources AS (SELECT DISTINCT name FROM jobs CROSS JOIN UNNEST(tables_read) AS name)
SELECT
  IF(job_type = 'COPY', destination, NULL) AS target, LOGICAL_OR(name IS NOT NULL) AS is_read,
  ARRAY_AGG(job_id ORDER BY end_time DESC LIMIT {MAX_LOOKUPS + 1}) AS job_ids
FROM jobs LEFT JOIN sources ON name = destination
WHERE job_type IN ('COPY', 'EXTRACT')
GROUP BY 1"""
"""Copy jobs by their destination, and extract jobs. The view does not show what either reads."""

QUERIES = f"""\
WITH {_JOBS}
SELECT account, ANY_VALUE(query) AS statement, ANY_VALUE(tables_read) AS sources, COUNT(*) AS times
FROM jobs
WHERE job_type = 'QUERY' AND statement_type != 'SCRIPT' AND EXISTS(
  SELECT 1 FROM UNNEST(tables_read) AS name CROSS JOIN UNNEST(@tables) AS wanted
  WHERE LOWER(name) = wanted OR (ENDS_WITH(name, '*') AND STARTS_WITH(wanted, RTRIM(LOWER(name), '*')))
)
GROUP BY account, TO_JSON_STRING(tables_read), MD5(REGEXP_REPLACE(query, @varies, '?'))
ORDER BY times DESC, account, statement
LIMIT {MAX_QUERIES + 1}"""
"""Each statement that has read one of @tables, once for each account, with how often."""

READ = f"""\
WITH {_JOBS}
SELECT DISTINCT LOWER(source) AS name FROM jobs CROSS JOIN UNNEST(tables_read) AS source
WHERE LOWER(source) IN UNNEST(@tables) OR ENDS_WITH(source, '*')
  OR EXISTS(SELECT 1 FROM UNNEST(@prefixes) AS prefix WHERE STARTS_WITH(LOWER(source), prefix))"""
"""Of the tables that queries read: those among @tables, those with one of @prefixes, and the wildcards."""

TAGGED = """\
SELECT DISTINCT table_schema, table_name FROM {schema}.COLUMN_FIELD_PATHS
WHERE ARRAY_LENGTH(policy_tags) > 0"""
"""A hint of where to start, which finds copies of copies that were tagged long ago."""


def in_region(sql: str, project: str, region: str) -> str:
    return sql.replace("{schema}", information_schema(project, region))
