-- Format 1. Nothing here is user content: only names, sizes, tool declarations and keyed hashes.
-- Times are microseconds since 1970, UTC. Dollars are not stored: they are derived when reported.

-- One row. The key makes hashes useless for guessing content, and never leaves this file.
CREATE TABLE secret (hash_key BLOB NOT NULL);
INSERT INTO secret VALUES (randomblob(32));

CREATE TABLE runs (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    started INTEGER NOT NULL,
    command TEXT NOT NULL,  -- program and subcommand only
    tier TEXT NOT NULL
);
CREATE INDEX runs_by_start ON runs (started);

-- Caveats raised while recording, which every later report of the run repeats.
CREATE TABLE notes (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    message TEXT NOT NULL,
    UNIQUE (run, id, message)
);

-- Each declaration once, however many calls and tool sets hold it.
CREATE TABLE declarations (
    pk INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    json TEXT NOT NULL
);

CREATE TABLE tool_sets (
    pk INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    tools TEXT NOT NULL  -- JSON: [name, tokens, output schema tokens, declarations.pk] in wire order
);

-- The like calls of one run and day. A group holds what they share, so that a call's own row is
-- small, and their running sum, so that a large report reads no calls at all.
CREATE TABLE groups (
    pk INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    digest BLOB NOT NULL,  -- of all that the calls share, context band and tool set included
    root_agent TEXT NOT NULL,
    shared TEXT NOT NULL,  -- JSON: agent path, role, model, backend, region, service tier, ...
    tool_set INTEGER REFERENCES tool_sets,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    size INTEGER NOT NULL,  -- rows in `calls`
    sum TEXT NOT NULL,  -- JSON: count, usage, segments and tool calls
    UNIQUE (run, digest)
);

-- Counted apart from the groups, because one invocation spans several of them.
CREATE TABLE invocations (
    pk INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    root_agent TEXT NOT NULL,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    tools_called TEXT NOT NULL,  -- JSON: sorted names
    UNIQUE (run, id)
);

CREATE TABLE calls (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    grp INTEGER NOT NULL REFERENCES groups ON DELETE CASCADE,
    at INTEGER NOT NULL,
    invocation TEXT NOT NULL,
    -- All six are NULL when the provider reported no usage.
    prompt INTEGER,
    cached INTEGER,
    cache_write INTEGER,
    tool_use INTEGER,
    output INTEGER,
    thinking INTEGER,
    detail TEXT NOT NULL  -- JSON: see store/packing.py. Tool schemas are one segment here.
);
CREATE INDEX calls_by_group ON calls (grp, at);
CREATE INDEX calls_by_time ON calls (at);
