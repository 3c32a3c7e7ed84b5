CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL /* JSON */);

CREATE TABLE episodes (
  id INTEGER PRIMARY KEY, -- 0, 1, 2, ...
  step INTEGER NOT NULL, -- how far the run had come when the episode ended
  name TEXT, -- its id in the table that it was imported from
  seed INTEGER,
  terminated INTEGER NOT NULL,
  rewards BLOB, -- the environment's own: little-endian float64, one a step
  rows BLOB NOT NULL -- little-endian float64, one row of feature columns a step
);

CREATE TABLE films (episode INTEGER, step INTEGER, jpeg BLOB NOT NULL, PRIMARY KEY (episode, step));

CREATE TABLE pairs (
  id INTEGER PRIMARY KEY,
  left_episode INTEGER NOT NULL,
  left_start INTEGER NOT NULL,
  right_episode INTEGER NOT NULL,
  right_start INTEGER NOT NULL,
  length INTEGER, -- NULL for whole episodes
  predicted REAL -- the preference that the rules of the time implied
);

CREATE TABLE answers ( -- only ever added to: a pair's last answer holds
  id INTEGER PRIMARY KEY,
  pair INTEGER NOT NULL REFERENCES pairs,
  kind TEXT NOT NULL CHECK (kind IN ('label', 'skip', 'undo', 'withdraw')),
  preference REAL CHECK (preference BETWEEN 0 AND 1),
  rater TEXT NOT NULL,
  time REAL NOT NULL
);
CREATE INDEX answers_by_pair ON answers (pair, id);

CREATE VIEW standing AS
SELECT pairs.*, answers.id AS answer, coalesce(kind, 'undo') AS kind, preference, rater
FROM pairs LEFT JOIN answers ON answers.id = (SELECT max(id) FROM answers WHERE pair = pairs.id);

CREATE TABLE versions (
  revision INTEGER PRIMARY KEY, -- 1, 2, 3, ...
  text TEXT NOT NULL, -- a rules file
  author TEXT NOT NULL, -- learner or person
  step INTEGER NOT NULL,
  labels INTEGER NOT NULL,
  episodes INTEGER NOT NULL, -- it was learnt from the episodes with lower ids
  edition INTEGER NOT NULL, -- and from the answers up to this id
  record TEXT -- the learner's own account of the fit, as JSON
);

CREATE TABLE metrics (name TEXT NOT NULL, step INTEGER NOT NULL, value REAL, PRIMARY KEY (name, step));
