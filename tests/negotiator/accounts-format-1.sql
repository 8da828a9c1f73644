PRAGMA application_id = 1265516899;
PRAGMA user_version = 1;
CREATE TABLE accounts (
    name TEXT PRIMARY KEY, real_priority REAL NOT NULL, factor REAL, floor REAL NOT NULL, ceiling REAL,
    slot_seconds REAL NOT NULL, weighted_seconds REAL NOT NULL, first_used REAL NOT NULL,
    last_used REAL NOT NULL, as_of REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO accounts VALUES ('alice@site', 3.5, 50, 1, 7, 100, 400, 1.7e9, 1.8e9, 1.8e9);
