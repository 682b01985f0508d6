"""The tables of memory.db."""

from claude_hooks.providers.database import Migration
from claude_hooks.providers.memory import anchors, indexer, vectors

MIGRATIONS = (
    Migration(
        "memories",
        """
        CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
        CREATE TABLE projects (
            number INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE,
            size INTEGER NOT NULL DEFAULT 0);

        -- Narrow, so that a project's rows load into memory quickly. `signs` holds one bit for
        -- each dimension of each passage's vector, and is NULL until the memory is embedded.
        CREATE TABLE memories (
            row INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
            project INTEGER NOT NULL, hash BLOB NOT NULL, source TEXT UNIQUE, kind TEXT NOT NULL,
            time REAL NOT NULL, session TEXT, tags TEXT NOT NULL, length INTEGER NOT NULL,
            pinned INTEGER NOT NULL, uses INTEGER NOT NULL, used REAL,
            signs BLOB, UNIQUE (hash, project));
        CREATE INDEX memories_by_project ON memories (project, time);
        CREATE INDEX memories_to_embed ON memories (row) WHERE signs ISNULL;
        CREATE INDEX memories_standing ON memories (project, time)
            WHERE pinned OR kind = 'preference';
        CREATE TABLE contents (row INTEGER PRIMARY KEY, text TEXT NOT NULL, details BLOB NOT NULL);

        -- Exact names that lead to a memory; see anchors.py.
        CREATE TABLE anchors (name TEXT, row INTEGER, PRIMARY KEY (name, row)) WITHOUT ROWID;
        CREATE INDEX anchors_by_row ON anchors (row);

        CREATE TRIGGER grow AFTER INSERT ON memories BEGIN
            UPDATE projects SET size = size + 1 WHERE number = new.project; END;
        CREATE TRIGGER shrink AFTER DELETE ON memories BEGIN
            UPDATE projects SET size = size - 1 WHERE number = old.project; END;

        -- Each token is a term, "_" and the project's number: one project's search never reads
        -- another's postings. `term_counts` says what reading a token's postings would cost.
        CREATE VIRTUAL TABLE keywords USING fts5 (
            tokens, content = '', contentless_delete = 1, tokenize = "ascii tokenchars '_'");
        CREATE VIRTUAL TABLE postings USING fts5vocab (keywords, instance);
        CREATE TABLE term_counts (checksum INTEGER PRIMARY KEY, memories INTEGER NOT NULL);
        """,
    ),
    Migration(
        "changes, copies and staged vectors",
        """
        -- Each id's latest change, numbered in order. It holds no text. See changes.py.
        CREATE TABLE changes (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
            erased INTEGER NOT NULL DEFAULT 0);
        INSERT INTO changes (id) SELECT id FROM memories ORDER BY row;
        -- What each back end holds: an id as of a change, with its record's digest and version.
        CREATE TABLE copies (backend TEXT, id TEXT, change INTEGER NOT NULL, digest BLOB,
            version INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (backend, id)) WITHOUT ROWID;
        -- The next embedder's vectors, until all are there. See staging.py.
        CREATE TABLE staged (row INTEGER PRIMARY KEY, vectors BLOB NOT NULL);

        CREATE TRIGGER note_added AFTER INSERT ON memories BEGIN
            DELETE FROM changes WHERE id = new.id; INSERT INTO changes (id) VALUES (new.id); END;
        CREATE TRIGGER note_embedded AFTER UPDATE OF signs ON memories WHEN new.signs NOTNULL BEGIN
            DELETE FROM changes WHERE id = new.id; INSERT INTO changes (id) VALUES (new.id); END;
        CREATE TRIGGER note_removed AFTER DELETE ON memories BEGIN
            DELETE FROM changes WHERE id = old.id; INSERT INTO changes (id) VALUES (old.id);
            DELETE FROM staged WHERE row = old.row; END;
        CREATE TRIGGER note_moved AFTER UPDATE OF key ON projects BEGIN
            DELETE FROM changes WHERE id IN (SELECT id FROM memories WHERE project = new.number);
            INSERT INTO changes (id) SELECT id FROM memories WHERE project = new.number; END;
        """,
    ),
    Migration("vectors in bytes", "", vectors.convert_from_floats),
    Migration(
        "keywords that are erased in place",
        """
        DROP TABLE postings; DROP TABLE keywords; DELETE FROM term_counts;
        CREATE VIRTUAL TABLE keywords USING fts5 (
            tokens, content = '', columnsize = 0, tokenize = "ascii tokenchars '_'");
        INSERT INTO keywords (keywords, rank) VALUES ('secure-delete', 1), ('usermerge', 2);
        CREATE VIRTUAL TABLE postings USING fts5vocab (keywords, instance);
        -- Of the tokens that each row was indexed under. See indexer.py.
        CREATE TABLE indexed (row INTEGER PRIMARY KEY, checksum INTEGER NOT NULL);
        """,
        indexer.index_anew,
    ),
    Migration(
        "memories by kind and by session",
        """
        CREATE INDEX memories_by_kind ON memories (project, kind, time);
        CREATE INDEX memories_by_session ON memories (session) WHERE session NOTNULL;
        """,
    ),
    Migration("anchors for all of a history", "", anchors.anchor_histories),
    Migration(
        "other people's memories",
        """
        -- Their ids, which outlast them: no back end is sent such a memory, or its removal.
        CREATE TABLE by_others (id TEXT PRIMARY KEY) WITHOUT ROWID;
        """,
    ),
)
