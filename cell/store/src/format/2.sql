-- The rest of a long value. Its row in `retained` has piece 0, and the checksum of the whole.
CREATE TABLE pieces (
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (name, number)
) STRICT;

-- The ids of all the records, cut wherever the clock stepped back. Within a stretch a time is
-- found by bisection, from records that have checksums: a damaged SQL index would leave records
-- out without a word. The last stretch also tells how many records there should be.
CREATE TABLE stretches (
    first_id INTEGER PRIMARY KEY,
    last_id INTEGER NOT NULL
) STRICT;

CREATE VIEW steps_back AS
SELECT id FROM records AS this
WHERE unix_nanos < (SELECT unix_nanos FROM records WHERE id < this.id ORDER BY id DESC LIMIT 1);

CREATE TRIGGER extend_stretches AFTER INSERT ON records BEGIN
    INSERT INTO stretches SELECT id, id FROM steps_back WHERE id = NEW.id;
    UPDATE stretches SET last_id = NEW.id WHERE first_id = (SELECT max(first_id) FROM stretches);
END;

-- The stretches of the records that are there already.
INSERT INTO stretches
SELECT id, coalesce(lead(id) OVER (ORDER BY id) - 1, (SELECT max(id) FROM records), 0)
FROM (SELECT 1 AS id UNION ALL SELECT id FROM steps_back);
