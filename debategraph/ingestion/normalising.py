"""SQL that gives every message a plain id, one text, a real author and a real time, or none."""

import re
from collections.abc import Collection

import duckdb
import pyarrow as pa

from debategraph.ingestion.values import MISSING

_MISSING = ", ".join(f"'{word}'" for word in MISSING)
_NOBODY = "|".join(map(re.escape, MISSING)) + "|-*|deleted([ _-](by )?(user|account))?|removed"
_NOBODY += "|unknown|unavailable|anonymous|nil|undefined"
MACROS = rf"""
CREATE MACRO bare(name) AS if(name ^@ 't1_' OR name ^@ 't3_', name[4:], name);
CREATE MACRO unless_missing(name) AS if(strlen(name) <= 4 AND lower(name) IN ({_MISSING}), NULL, name);
CREATE MACRO unprefixed(name) AS
    CASE WHEN name ^@ 'u/' THEN name[3:] WHEN name ^@ '/u/' THEN name[4:] ELSE name END;
-- Nan, Na and Nat are names. Any of the other words may stand in brackets.
CREATE MACRO unbracketed(name) AS
    if(name ^@ '[' OR name ^@ '(' OR name ^@ '<', trim(name, '[]()<> '), name);
CREATE MACRO somebody(name) AS if(name NOT IN ('Nan', 'Na', 'Nat', 'nat')
    AND regexp_full_match(unbracketed(name), '{_NOBODY}', 'i'), NULL, name);
-- What stands in the place of a text that was taken down.
CREATE MACRO gone(text) AS if(strlen(text) < 200 AND (contains(text, ']') OR text ^@ '(' OR text ^@ '*'),
    regexp_full_match(text,
    '(?i)\s*(\\?\[ ?(deleted|removed)( by (user|author|moderator|mod))? ?\\?\]'
    || '|\\?\[ ?removed by reddit.*\]|\[(unavailable|dead|flagged)\]'
    || '|\(post (deleted|withdrawn) by author[^)]*\)|\*permanently deleted\*)\s*'), false);
-- Reddit escapes these three alone. With &amp; last, each is decoded once.
CREATE MACRO decoded(text) AS if(contains(text, '&'),
    replace(replace(replace(text, '&gt;', '>'), '&lt;', '<'), '&amp;', '&'), text);
-- What programs write for no time: 0 and -1, 1900 or before, and the most that a field can hold.
CREATE MACRO no_time(t) AS (t BETWEEN -86400 AND 0 OR t < -2208816000
    OR t IN (2147483647, 4294967295, 9999999999) OR t BETWEEN 253402128000 AND 253402387200) IS TRUE;
CREATE MACRO flagged(annotation, flag) AS
    annotation IS NOT NULL AND list_contains((annotation->'flags')::VARCHAR[], flag);
"""


def authors_among(names: Collection[str | None]) -> list[str]:
    """Those of ``names`` that stand for somebody, spelt as :func:`normalised` spells them."""
    with duckdb.connect() as db:
        db.execute(MACROS)
        db.register("names", pa.table({"name": pa.array(list(names), pa.string())}))
        rows = db.execute("SELECT somebody(unprefixed(trim(name))) FROM names").fetchall()
    return [name for (name,) in rows if name]


def normalised(rows: str) -> str:
    """A query for ``rows`` with plain ids, one text, and a thread where the row itself names one."""
    return f"""
WITH named AS (
    SELECT * REPLACE (unless_missing(parent_id) AS parent_id, bare(unless_missing(link_id)) AS link_id,
                      unprefixed(trim(author)) AS author),
           coalesce(nullif(body, ''), selftext, '') AS content,
           (link_id ^@ 't3_' OR (subreddit <> '' AND strlen(bare(id)) > 4)) IS TRUE AS on_reddit
    FROM {rows}
), judged AS (
    SELECT *, gone(content) OR (content = '' AND gone(title)) AS is_gone
    FROM named
), placed AS (
    SELECT *, if(is_post AND annotation IS NULL AND NOT gone(title),
                 decoded(trim(coalesce(title, ''))), '') AS heading,
           if(annotation IS NULL, if(is_gone, '', decoded(content)), content) AS words
    FROM judged
)
SELECT coalesce(link_id, if(is_post, bare(id), if(parent_id ^@ 't3_', bare(parent_id), NULL)))
           AS thread_id,
       bare(id) AS id, if(is_post, NULL, parent_id) AS parent_id, somebody(author) AS author,
       if(heading = '', words, if(words = '', heading, heading || e'\\n\\n' || words)) AS text,
       -- Past the year 5000, a time is in milli-, micro- or nanoseconds.
       CASE WHEN NOT isfinite(created_utc) OR no_time(created_utc) THEN NULL
            WHEN created_utc > 1e17 THEN created_utc / 1e9
            WHEN created_utc > 1e14 THEN created_utc / 1e6
            WHEN created_utc > 1e11 THEN created_utc / 1e3 ELSE created_utc END AS created_utc,
       no_time(created_utc) AS placeholder_time,
       if(isfinite(score), score, NULL) AS score, nullif(subreddit, '') AS subreddit,
       if(annotation IS NULL, length(heading), (annotation->>'title_length')::INT)::INT
           AS title_length,
       flagged(annotation, 'placeholder') AS placeholder, flagged(annotation, 'orphan') AS orphan,
       is_gone OR flagged(annotation, 'deleted') AS deleted,
       annotation, extra, is_post, position, rank, implied,
       on_reddit, source, coalesce(scope, 0) AS scope
FROM placed
"""
