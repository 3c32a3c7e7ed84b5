CREATE TABLE undos (
  answer INTEGER PRIMARY KEY REFERENCES answers, -- an answer of the kind 'undo'
  undoes INTEGER NOT NULL UNIQUE REFERENCES answers -- the answer that it takes back, so that the one before holds again
);

DROP VIEW standing;
CREATE VIEW standing AS
SELECT pairs.*, answers.id AS answer, coalesce(kind, 'undo') AS kind, preference, rater
FROM pairs LEFT JOIN answers ON answers.id = (
  SELECT max(id) FROM answers
  WHERE pair = pairs.id AND id NOT IN (SELECT answer FROM undos) AND id NOT IN (SELECT undoes FROM undos)
);

CREATE TABLE screens ( -- those at which someone is labelling
  id INTEGER PRIMARY KEY,
  rater TEXT NOT NULL,
  machine INTEGER NOT NULL, -- a checksum of its name
  process INTEGER NOT NULL,
  opened INTEGER NOT NULL, -- the id of the latest answer when the screen opened
  pair INTEGER REFERENCES pairs, -- the one on show, which other screens leave alone
  expires REAL NOT NULL -- until this time
);

-- In format 1, a coach run made these three tables itself.
CREATE TABLE IF NOT EXISTS steps (
  id INTEGER PRIMARY KEY, -- 0, 1, 2, ...
  episode INTEGER NOT NULL,
  seconds REAL NOT NULL,
  action INTEGER NOT NULL, -- its place in the list of actions that senses.npz holds
  features BLOB NOT NULL, -- little-endian float32, as are the probabilities
  probabilities BLOB NOT NULL,
  reward REAL, -- the environment's own
  measures TEXT NOT NULL -- the numbers in `info`, as JSON
);
CREATE TABLE IF NOT EXISTS cues (
  id INTEGER PRIMARY KEY,
  sign INTEGER NOT NULL CHECK (sign IN (-1, 1)),
  step INTEGER NOT NULL, -- the step credited
  seen INTEGER NOT NULL,
  credit TEXT NOT NULL, -- JSON
  time REAL NOT NULL,
  undone INTEGER, -- NULL while it stands; else the number of steps that had been taken when it was undone
  before BLOB NOT NULL -- the learner's weights and optimiser just before it, as .npz
);
CREATE TABLE IF NOT EXISTS learner (id INTEGER PRIMARY KEY CHECK (id = 0), state BLOB NOT NULL);
