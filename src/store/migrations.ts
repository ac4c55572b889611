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
  // Only adds, because a daemon or a gateway that was started before an upgrade may have the database open.
  `
  ALTER TABLE jobs ADD origin TEXT;
  ALTER TABLE jobs ADD asker TEXT;
  ALTER TABLE jobs ADD address TEXT;
  ALTER TABLE jobs ADD withdrawn INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE jobs ADD remarks TEXT NOT NULL DEFAULT '[]';
  ALTER TABLE jobs ADD awaiting TEXT;
  ALTER TABLE jobs ADD task INTEGER;
  ALTER TABLE requests ADD requester TEXT;
  ALTER TABLE posts ADD kind TEXT;
  ALTER TABLE posts ADD address TEXT;
  CREATE TABLE thread_sessions (key TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE) WITHOUT ROWID;

  CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread TEXT NOT NULL,
    open INTEGER NOT NULL,
    touched_at INTEGER NOT NULL,
    detail TEXT NOT NULL
  );
  CREATE INDEX tasks_thread ON tasks (thread);
  CREATE TABLE task_steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    request TEXT,
    detail TEXT NOT NULL
  );

  CREATE TABLE schedules (id INTEGER PRIMARY KEY AUTOINCREMENT, detail TEXT NOT NULL);
  CREATE TABLE asks (id INTEGER PRIMARY KEY AUTOINCREMENT, words TEXT NOT NULL, left_at INTEGER NOT NULL, receipt TEXT);
  CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE usage (
    job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    premium_requests REAL NOT NULL
  );

  CREATE TABLE alerts (key TEXT PRIMARY KEY, rung_at INTEGER NOT NULL) WITHOUT ROWID;
  CREATE INDEX parts_message ON parts (message_id);
  CREATE INDEX jobs_ended ON jobs (ended_at);

  CREATE TABLE files (key TEXT PRIMARY KEY, post INTEGER NOT NULL, content BLOB NOT NULL);
  CREATE TABLE agent_processes (marks TEXT NOT NULL);
  CREATE TABLE service_urls (issuer TEXT PRIMARY KEY, url TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE reads (conversation TEXT PRIMARY KEY, read_at INTEGER NOT NULL, reader TEXT NOT NULL, missing TEXT NOT NULL);
  CREATE TABLE refusals (conversation TEXT, person TEXT, told_at INTEGER NOT NULL, PRIMARY KEY (conversation, person));
  CREATE TABLE introductions (channel TEXT, name TEXT, post INTEGER, sent INTEGER NOT NULL, PRIMARY KEY (channel, name));
  `,
];

/** Fills what format 2 added from what a program of format 1 wrote. It can run again, and then takes only what is new. */
export const FROM_FORMAT_1 = `
  INSERT OR IGNORE INTO seen SELECT conversation, message_id, asked_at, 1 FROM jobs WHERE origin IS NULL;
  UPDATE jobs AS job SET
    asker = instruction -> 'asker',
    address = instruction -> 'address',
    origin = iif(
      message_id = instruction ->> 'id',
      json_object('type', 'message', 'message', json_object('id', message_id, 'createdAt', instruction ->> 'createdAt')),
      json_object(
        'type', 'retry',
        'message', json_object('id', message_id, 'createdAt', asked_at),
        'source', json_object('id', instruction ->> 'id', 'createdAt', instruction ->> 'createdAt'),
        'of', (SELECT max(id) FROM jobs WHERE thread = job.thread AND id < job.id
               AND instruction ->> 'id' = job.instruction ->> 'id')))
  WHERE origin IS NULL;
  UPDATE jobs AS job SET withdrawn = 1 WHERE retried AND NOT EXISTS (
    SELECT 1 FROM jobs WHERE thread = job.thread AND origin ->> 'of' = job.id);
  UPDATE requests SET requester = iif(job IS NULL, 'client', 'turn') WHERE requester IS NULL;
  UPDATE posts SET kind = draft ->> '$.post.kind', address = draft -> 'address',
    draft = replace(draft, '"impatient":', '"failFast":') WHERE kind IS NULL;
  UPDATE requests SET answer = replace(answer, '"reach":', '"scope":') WHERE answer LIKE '%"reach":%';
  UPDATE inbox SET payload = replace(payload, '"reach":', '"scope":') WHERE payload IS NOT NULL;
  INSERT OR IGNORE INTO thread_sessions SELECT key FROM sessions WHERE key LIKE '%;%';

  INSERT INTO agent_processes SELECT tree.value FROM notes, json_each(notes.value) AS tree WHERE notes.key = 'agent processes';
  INSERT OR REPLACE INTO service_urls SELECT substr(key, 16), value ->> '$' FROM notes WHERE key LIKE 'service URL of %';
  INSERT OR REPLACE INTO refusals
    SELECT substr(notes.key, 9), told.key, told.value FROM notes, json_each(notes.value) AS told WHERE notes.key LIKE 'refused %';
  INSERT OR REPLACE INTO introductions
    SELECT substr(rest, 1, instr(rest, ' ') - 1), substr(rest, instr(rest, ' ') + 1), nullif(value, '"sent"'), value = '"sent"'
    FROM (SELECT substr(key, 14) AS rest, value FROM notes WHERE key LIKE 'introduction %')`;
