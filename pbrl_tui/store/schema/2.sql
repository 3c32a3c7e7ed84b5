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

CREATE TABLE screens ( -- each time that a person has opened the run to label it
  id INTEGER PRIMARY KEY,
  rater TEXT NOT NULL,
  expires REAL NOT NULL -- the time after which its pairs are free for others, unless it renews this
);

CREATE TABLE assignments (pair INTEGER PRIMARY KEY REFERENCES pairs, screen INTEGER NOT NULL REFERENCES screens);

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
