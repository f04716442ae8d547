"""A build's work in progress, in SQLite beside the cache.

It outlives a killed build, so the next one resumes, and it keeps the index on disk, so memory stays
flat. Templates are keyed by their clip's content. Those still good in the old cache are only pointed to.
"""

import functools
import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ..errors import FastgaitError
from ..sources.clips import Label
from ..text import storable
from .cache import TABLES, Cache
from .container import Packed, writing
from .files import beside, private
from .headers import CacheHeader

_COMMIT_SECONDS = 0.5
_JOURNAL_VERSION = 2
_SCHEMA = f"""
PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA user_version = {_JOURNAL_VERSION};
CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, stamp TEXT);
CREATE TABLE IF NOT EXISTS clips (
    source TEXT, name TEXT, subject TEXT, take TEXT, view TEXT, role TEXT, kind TEXT, digest TEXT);
CREATE TABLE IF NOT EXISTS notes (source TEXT, kind TEXT, file TEXT, cause TEXT);
CREATE TABLE IF NOT EXISTS walks (
    digest TEXT, pass INT, first_frame INT, last_frame INT, frames INT, used_frames INT,
    cycles INT, period REAL, unreadable INT, segmenter TEXT, PRIMARY KEY (digest, pass));
CREATE TABLE IF NOT EXISTS templates (
    digest TEXT, pass INT, feature TEXT, signature TEXT, old_row INT, form TEXT, data BLOB,
    PRIMARY KEY (digest, feature, pass));
CREATE INDEX IF NOT EXISTS clips_by_source ON clips (source);
CREATE INDEX IF NOT EXISTS clips_by_digest ON clips (digest);
CREATE INDEX IF NOT EXISTS notes_by_source ON notes (source);
DROP TABLE IF EXISTS seen; DROP TABLE IF EXISTS spellings; DROP TABLE IF EXISTS ranked;
DROP TABLE IF EXISTS sequences; DROP TABLE IF EXISTS segmenters;
-- `inherited`: under a root that only an earlier build named. `unseen`: out of sight now.
CREATE TABLE seen (name TEXT PRIMARY KEY, inherited BOOL, unseen BOOL, root TEXT);
CREATE TABLE spellings (root TEXT, written TEXT, used TEXT, PRIMARY KEY (root, written));
DELETE FROM templates WHERE old_row IS NOT NULL;
"""
_FORGET_GONE = """
DELETE FROM sources WHERE name NOT IN (SELECT name FROM seen);
DELETE FROM clips WHERE source NOT IN (SELECT name FROM seen);
DELETE FROM notes WHERE source NOT IN (SELECT name FROM seen) OR kind IN ('duplicate', 'conflict', 'unknown');
"""
# Of several clips for one sequence: see "Two sources for one sequence" in docs/data.md.
_CHOOSE = """
CREATE TABLE ranked AS
    SELECT *, row_number() OVER rivals AS place, first_value(name) OVER rivals AS winner,
        first_value(digest) OVER rivals AS winning
    FROM (SELECT source, clips.name, coalesce(used, subject) AS subject, take, view, role, kind, digest,
              inherited, unseen, (SELECT sum(used_frames) FROM walks WHERE digest = clips.digest) AS usable
          FROM clips JOIN seen ON seen.name = source
          LEFT JOIN spellings ON spellings.root = seen.root AND written = subject WHERE kind != 'unknown')
    WINDOW rivals AS (PARTITION BY subject, take, view
                      ORDER BY usable = 0, unseen, inherited, kind, usable DESC, length(name), name);
INSERT INTO notes
    SELECT source, CASE digest WHEN winning THEN 'duplicate' ELSE 'conflict' END, name, winner
    FROM ranked WHERE place > 1 AND (usable > 0 OR digest = winning) AND NOT unseen;
CREATE TABLE sequences AS
    SELECT subject, take, view, role, kind, name AS clip, walks.* FROM ranked JOIN walks USING (digest)
    WHERE place = 1 ORDER BY subject, take, view, pass;
CREATE TABLE segmenters AS SELECT segmenter AS name FROM sequences ORDER BY rowid;
"""
# A file of an unknown type has a row for each subject whose it may be, with the cause in place of a take.
_UNKNOWN_FILES = """
SELECT source, name, take FROM clips WHERE kind = 'unknown' GROUP BY source, name
HAVING NOT max(subject IN (SELECT subject FROM clips WHERE kind != 'unknown'))
"""


class WalkRecord(NamedTuple):
    """A clip with no usable walk is recorded as one with no used frames."""

    first_frame: int = 0
    last_frame: int = 0
    frames: int = 0
    used_frames: int = 0
    cycles: int = 0
    period: float = 0.0
    unreadable: int = 0
    segmenter: str = ""


class Known(NamedTuple):
    """What is held of a clip. Unless it was `clean` it is read again, so that notes name the right files."""

    lacking: frozenset[str]  # features
    clean: bool


class Journal:
    def __init__(self, database: sqlite3.Connection, signatures: dict[str, str]) -> None:
        self._run, self._database = database.execute, database
        self._signatures = signatures
        self._old: Cache | None = None
        self._committed = time.monotonic()
        self._began_empty = False

    def adopt(self, old: Cache | None, carried: Sequence[str]) -> None:
        """Point to what is still good in the old cache, and forget every source that lacks a template.

        `carried` features are kept where they exist, but cannot be computed.
        """
        self._old = old
        wanted = json.dumps(self._signatures)
        self._run(
            "DELETE FROM templates WHERE (feature, signature) NOT IN (SELECT key, value FROM json_each(?))",
            [wanted],
        )
        if old:
            self._import(old)
        self._run(
            """DELETE FROM sources WHERE name IN (SELECT source FROM clips LEFT JOIN walks USING (digest)
               WHERE used_frames IS NULL AND kind != 'unknown' OR used_frames > 0 AND ?1 > (
                   SELECT count(*) FROM templates WHERE digest = walks.digest AND pass = walks.pass
                   AND feature NOT IN (SELECT value FROM json_each(?2))))""",
            [len(self._signatures) - len(carried), json.dumps(carried)],
        )
        self._began_empty = not self._run(
            "SELECT 1 FROM sources UNION ALL SELECT 1 FROM clips UNION ALL SELECT 1 FROM notes"
        ).fetchone()

    def _import(self, old: Cache) -> None:
        insert = self._database.executemany
        self._run(
            """INSERT INTO seen (name) SELECT name FROM sources
               UNION SELECT source FROM clips UNION SELECT source FROM notes"""
        )
        for table in ("sources", "clips", "notes"):
            marks = ", ".join(f"?{index + 1}" for index in range(len(TABLES[table])))
            insert(
                f"INSERT INTO {table} SELECT {marks} WHERE ?1 NOT IN (SELECT name FROM seen)", old.rows(table)
            )
        self._run("DELETE FROM seen")
        insert(
            "INSERT OR IGNORE INTO walks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (*row[6:], name)
                for row, name in zip(old.rows("sequences"), old.segmenters.tolist(), strict=True)
            ),
        )
        for feature, signature in self._signatures.items():
            if old.signatures.get(feature) == signature:
                good = (
                    (d, p, feature, signature, row)
                    for row, d, p in old.usable_rows()
                    if old.packed(feature, row)
                )
                insert("INSERT OR IGNORE INTO templates VALUES (?, ?, ?, ?, ?, NULL, NULL)", good)

    def forget_other_segmenters(self, name: str) -> None:
        """Videos in sight that another segmenter read are read again."""
        stale = """SELECT digest FROM walks WHERE segmenter NOT IN ('', ?1)
                   EXCEPT SELECT digest FROM clips JOIN seen ON seen.name = source"""
        self._run(
            f"DELETE FROM sources WHERE name IN (SELECT source FROM clips WHERE digest IN ({stale}))", [name]
        )
        for table in ("templates", "walks"):
            self._run(f"DELETE FROM {table} WHERE digest IN ({stale})", [name])

    def begin_source(self, name: str, stamp: str, inherited: bool, root: str) -> bool:
        """Whether the source must be read. An `inherited` one was named only by an earlier build."""
        name = storable(name)
        if not self._run(
            "INSERT OR IGNORE INTO seen VALUES (?, ?, FALSE, ?)", [name, inherited, storable(root)]
        ).rowcount:
            return False
        if self._began_empty:
            return True
        if self._run("SELECT 1 FROM sources WHERE name = ? AND stamp = ?", [name, stamp]).fetchone():
            return False
        for table, column in (("sources", "name"), ("clips", "source"), ("notes", "source")):
            self._run(f"DELETE FROM {table} WHERE {column} = ?", [name])
        return True

    def keep_unseen(self, path: str, root: str, wanted: Callable[[str], bool]) -> None:
        """Keep, at the `wanted` views, what came from at or under a path that is out of sight."""
        self._database.create_function("wanted", 1, wanted)
        self._run(
            """INSERT OR IGNORE INTO seen SELECT source, TRUE, TRUE, ?2 FROM clips WHERE source = ?1
               OR substr(source, 1, length(?1) + 1) IN (?1 || '/', ?1 || '\\')
               OR instr(source, ' (' || ?1 || ', line ')""",
            [storable(path), storable(root)],
        )
        self._run(
            "DELETE FROM clips WHERE NOT wanted(view) AND source IN (SELECT name FROM seen WHERE unseen)"
        )

    def end_source(self, name: str, stamp: str) -> None:
        self._run("INSERT INTO sources VALUES (?, ?)", [storable(name), stamp])

    def add_clip(self, source: str, name: str, label: Label, kind: str, digest: str) -> None:
        values = source, name, label.subject, label.take, label.view, label.role, kind, digest
        self._run("INSERT INTO clips VALUES (?, ?, ?, ?, ?, ?, ?, ?)", list(map(storable, values)))

    def add_note(self, source: str, kind: str, file: str, cause: str) -> None:
        self._run("INSERT INTO notes VALUES (?, ?, ?, ?)", list(map(storable, (source, kind, file, cause))))

    def known_clips(self) -> dict[str, Known]:
        """By digest, the clips that have been read."""
        rows = self._run(
            """SELECT digest, NOT max(unreadable OR NOT used_frames), sum(used_frames > 0), (
                   SELECT json_group_object(feature, held) FROM (
                       SELECT feature, count(*) AS held FROM templates
                       WHERE digest = walks.digest GROUP BY feature))
               FROM walks GROUP BY digest"""
        )

        @functools.cache  # most clips are alike, and share one object
        def known(clean: int, usable: int, counts: str) -> Known:
            held = json.loads(counts)
            return Known(
                frozenset(name for name in self._signatures if held.get(name, 0) < usable), bool(clean)
            )

        return {digest: known(*state) for digest, *state in rows}

    def add_walks(self, digest: str, walks: Sequence[tuple[WalkRecord, dict[str, Packed]]]) -> None:
        for number, (record, templates) in enumerate(walks, 1):
            self._run(
                "INSERT OR REPLACE INTO walks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [digest, number, *record],
            )
            rows = (
                (digest, number, name, self._signatures[name], *packed) for name, packed in templates.items()
            )
            self._database.executemany(
                "INSERT OR REPLACE INTO templates VALUES (?, ?, ?, ?, NULL, ?, ?)", rows
            )
        if time.monotonic() - self._committed > _COMMIT_SECONDS:
            self._database.commit()
            self._committed = time.monotonic()

    def forget_gone(self) -> None:
        """Sources out of sight are kept, unless their clips have turned up elsewhere: those were moved."""
        self._run(
            """DELETE FROM clips WHERE source IN (SELECT name FROM seen WHERE unseen) AND digest IN
               (SELECT digest FROM clips JOIN seen ON seen.name = source WHERE NOT unseen)"""
        )
        self._database.executescript(_FORGET_GONE)
        self._run("DELETE FROM sources WHERE name IN (SELECT name FROM seen WHERE unseen)")

    def subjects(self) -> list[tuple[str, str]]:
        """Each (root, subject)."""
        return self._run(
            "SELECT DISTINCT root, subject FROM clips JOIN seen ON seen.name = source WHERE kind != 'unknown'"
        ).fetchall()

    def linked_roots(self) -> list[tuple[str, str]]:
        """Pairs of roots that hold the same walk."""
        return self._run(
            """SELECT DISTINCT min(root), max(root) FROM clips JOIN seen ON seen.name = source
               WHERE digest IN (SELECT digest FROM walks WHERE used_frames)
               GROUP BY digest HAVING min(root) < max(root)"""
        ).fetchall()

    def note_unknown_files(self, by_folder: bool) -> None:
        """Those that leave a person with no clip. With `by_folder`, only in folders that hold no clip."""
        below = "SELECT 1 FROM clips WHERE kind != 'unknown' AND source >= ?1 || '/' AND source < ?1 || '0'"
        for source, name, cause in self._run(_UNKNOWN_FILES).fetchall():
            if not (by_folder and self._run(below, [os.path.dirname(name)]).fetchone()):  # noqa: PTH120
                self.add_note(source, "unknown", name, cause)

    def choose(self, spellings: Sequence[tuple[str, str, str]]) -> dict[str, int]:
        """Settle the list of sequences, and count them. `spellings` holds (root, name, name to use)."""
        self._database.executemany("INSERT INTO spellings VALUES (?, ?, ?)", spellings)
        self._database.executescript(_CHOOSE)
        counts = self._run(
            """SELECT count(*) AS sequences, count(DISTINCT subject) AS subjects, total(frames) AS frames,
               total(frames - used_frames) AS skipped_frames, total(used_frames = 0) AS empty,
               total(used_frames > 0 AND cycles = 0) AS without_cycle FROM sequences"""
        )
        return {
            column[0]: int(value) for column, value in zip(counts.description, counts.fetchone(), strict=True)
        }

    def notes(self) -> Iterator[tuple[str, str, str]]:
        return self._run("SELECT kind, file, cause FROM notes ORDER BY kind, file")

    def incomplete_features(self) -> list[str]:
        gap = """SELECT 1 FROM sequences AS s WHERE used_frames > 0 AND NOT EXISTS
                 (SELECT 1 FROM templates WHERE digest = s.digest AND feature = ? AND pass = s.pass)"""
        return [feature for feature in self._signatures if self._run(gap, [feature]).fetchone()]

    def write_cache(self, path: Path, header: CacheHeader) -> None:
        with writing(path, "cache", header, self._old) as writer:
            for table, columns in TABLES.items():
                widths = ", ".join(f"coalesce(max(length(CAST({name} AS BLOB))), 0)" for name in columns)
                count, *lengths = self._run(f"SELECT count(*), {widths} FROM {table}").fetchone()
                kinds = {
                    name: n if kind is str else kind
                    for (name, kind), n in zip(columns.items(), lengths, strict=True)
                }
                order = "rowid" if table in ("sequences", "segmenters") else ", ".join(columns)
                writer.table(
                    table,
                    kinds,
                    count,
                    self._run(f"SELECT {', '.join(columns)} FROM {table} ORDER BY {order}"),
                )
            (count,) = self._run("SELECT count(*) FROM sequences").fetchone()
            for feature, signature in self._signatures.items():
                write = writer.varying_templates if json.loads(signature).get("varying") else writer.templates
                write(feature, signature, count, self._templates(feature))

    def _templates(self, feature: str) -> Iterator[tuple[int, Packed]]:
        rows = self._run(
            """SELECT s.rowid - 1, old_row, form, data FROM sequences AS s CROSS JOIN templates AS t
               ON t.digest = s.digest AND t.feature = ? AND t.pass = s.pass ORDER BY s.rowid""",
            [feature],
        )
        for row, old_row, form, data in rows:
            yield (
                row,
                self._old.sound(feature, old_row)
                if self._old and old_row is not None
                else Packed(form, data),
            )


def discard_journal(cache: Path) -> None:
    for suffix in ("-wal", ""):
        beside(cache, f"journal{suffix}").unlink(missing_ok=True)


def _version(path: Path) -> int:
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        return int(database.execute("PRAGMA user_version").fetchone()[0])


@contextmanager
def open_journal(cache: Path, signatures: dict[str, str]) -> Iterator[Journal]:
    """The journal for `cache`, deleted once the block succeeds. Call under `sole_writer`."""
    path = beside(cache, "journal")
    try:
        if path.exists() and _version(path) != _JOURNAL_VERSION:
            discard_journal(cache)
        os.close(private(path, os.O_CREAT | os.O_WRONLY))
        with closing(sqlite3.connect(path)) as database:
            database.executescript(_SCHEMA)
            yield Journal(database, signatures)
    except sqlite3.OperationalError as error:
        raise FastgaitError(
            f"{cache} cannot be written: {error}. It is unchanged, and the next run resumes."
        ) from error
    except sqlite3.DatabaseError as error:
        discard_journal(cache)
        raise FastgaitError(
            f"The unfinished work in {path} was damaged and is now deleted. Run the command again."
        ) from error
    discard_journal(cache)
