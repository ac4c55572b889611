/**
 * Entry N takes a database from format N to N + 1. A released entry never changes.
 * Free text is stored inside JSON, because the driver cuts a string at a NUL.
 */
export const MIGRATIONS: string[] = [
  `
  CREATE TABLE cursors (
    conversation TEXT PRIMARY KEY,
    floor INTEGER NOT NULL,
    watermark INTEGER NOT NULL,
    watermark_id TEXT NOT NULL,
    opened_at INTEGER NOT NULL
  );

  CREATE TABLE seen (
    conversation TEXT NOT NULL,
    message_id TEXT NOT NULL,
    written_at INTEGER NOT NULL,
    taken INTEGER NOT NULL,
    PRIMARY KEY (conversation, message_id)
  ) WITHOUT ROWID;

  CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    thread TEXT NOT NULL,
    message_id TEXT NOT NULL,
    session_key TEXT NOT NULL,
    generation INTEGER NOT NULL,
    session_id TEXT,
    state TEXT NOT NULL,
    instruction TEXT NOT NULL,
    acknowledgment INTEGER,
    ending INTEGER,
    asks_back INTEGER NOT NULL DEFAULT 0,
    retried INTEGER NOT NULL DEFAULT 0,
    asked_at INTEGER NOT NULL,
    started_at INTEGER,
    ended_at INTEGER
  );
  CREATE INDEX jobs_live ON jobs (id) WHERE ended_at IS NULL;
  CREATE INDEX jobs_thread ON jobs (thread);
  CREATE INDEX jobs_message ON jobs (conversation, message_id);

  CREATE TABLE sessions (
    key TEXT PRIMARY KEY,
    id TEXT,
    generation INTEGER NOT NULL DEFAULT 0,
    next_generation INTEGER NOT NULL DEFAULT 0,
    used_at INTEGER NOT NULL
  );

  CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT NOT NULL UNIQUE,
    detail TEXT NOT NULL,
    granted_at INTEGER NOT NULL
  );

  CREATE TABLE decisions (job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE, detail TEXT NOT NULL);
  CREATE INDEX decisions_job ON decisions (job);

  CREATE TABLE posts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,
    conversation TEXT NOT NULL,
    lane TEXT NOT NULL,
    urgent INTEGER NOT NULL,
    owner TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting',
    position INTEGER NOT NULL DEFAULT 0,
    max_bytes INTEGER NOT NULL,
    doubted INTEGER NOT NULL DEFAULT 0,
    message_id TEXT,
    sent_at INTEGER,
    error TEXT,
    edit TEXT,
    edited INTEGER NOT NULL DEFAULT 0,
    touched_at INTEGER NOT NULL,
    -- Last, so that reading the others never walks through a long answer.
    draft TEXT NOT NULL
  );
  CREATE INDEX posts_pending ON posts (urgent DESC, id) WHERE state IN ('waiting', 'sending');
  CREATE INDEX posts_lane ON posts (lane, id) WHERE state IN ('waiting', 'sending');
  CREATE INDEX posts_edit ON posts (id) WHERE edit IS NOT NULL;
  CREATE INDEX posts_recent ON posts (conversation, touched_at);

  CREATE TABLE parts (
    key TEXT PRIMARY KEY,
    post INTEGER NOT NULL REFERENCES posts ON DELETE CASCADE,
    message_id TEXT NOT NULL
  ) WITHOUT ROWID;
  CREATE INDEX parts_post ON parts (post);

  CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    code TEXT NOT NULL,
    conversation TEXT,
    job INTEGER,
    post INTEGER,
    state TEXT NOT NULL DEFAULT 'open',
    detail TEXT NOT NULL,
    answer TEXT,
    expires_at INTEGER,
    created_at INTEGER NOT NULL,
    closed_at INTEGER
  );
  CREATE INDEX requests_open ON requests (conversation) WHERE state = 'open' AND conversation IS NOT NULL;
  CREATE INDEX requests_code ON requests (conversation, code, created_at);
  CREATE INDEX requests_age ON requests (coalesce(closed_at, expires_at));
  CREATE INDEX requests_closed ON requests (conversation, closed_at);

  CREATE TABLE request_replies (
    conversation TEXT NOT NULL,
    message_id TEXT NOT NULL,
    heard_at INTEGER NOT NULL,
    PRIMARY KEY (conversation, message_id)
  ) WITHOUT ROWID;

  CREATE TABLE quota (target TEXT NOT NULL, spent_at INTEGER NOT NULL);
  CREATE INDEX quota_target ON quota (target, spent_at);

  CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    payload TEXT,
    received_at INTEGER NOT NULL
  );
  CREATE INDEX inbox_pending ON inbox (id) WHERE payload IS NOT NULL;

  CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
  `,
];
