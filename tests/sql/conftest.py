"""A throwaway database of each kind."""

import os
import pwd
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import date, time
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest

TYPES = {
    pl.String: "TEXT",
    pl.Boolean: "BOOLEAN",
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "REAL",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    """A connection that takes and gives frames."""

    def __init__(self, dialect, connection, error):
        self.dialect, self.connection, self.error = dialect, connection, error
        self.execute = connection.execute

    def load(self, frame, table="data", types=None):
        """Make a table of a frame, with the natural types or with those given."""
        types = {
            name: "BIGINT" if dtype.is_integer() else TYPES.get(dtype.base_type(), "TEXT")
            for name, dtype in frame.schema.items()
        } | (types or {})
        table = quoted(table)
        self.execute(f"DROP TABLE IF EXISTS {table}")
        self.execute(
            f"CREATE TABLE {table} ({', '.join(f'{quoted(n)} {types[n]}' for n in types)})"
        )
        if self.dialect == "duckdb":
            self.connection.register("incoming", frame.to_arrow())
            self.execute(f"INSERT INTO {table} SELECT * FROM incoming")
        elif self.dialect == "postgres":
            with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in frame.iter_rows():
                    copy.write_row(row)
        else:
            rows = (
                [str(c) if isinstance(c, date | time) else c for c in row] for row in frame.rows()
            )
            marks = ", ".join("?" * frame.width)
            self.connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)

    def query(self, sql):
        """Return the names of the result's columns, and its rows."""
        cursor = self.execute(sql)
        return [column[0] for column in cursor.description], cursor.fetchall()

    def score(self, model, frame, types=None):
        """Return the predictions and probabilities of a frame's rows, with NaN for NULL."""
        self.load(frame.with_row_index("row number"), types=types)
        names, rows = self.query(model.to_sql("data", self.dialect))
        added = [f"p_{name}" for name in model.model_.classes.names]
        assert names == ["row number", *frame.columns, "prediction", *added]
        rows = [row[frame.width + 1 :] for row in sorted(rows, key=lambda row: row[0])]
        return [row[0] for row in rows], np.array([row[1:] for row in rows], float)

    def check(self, model, frame, stored=None, types=None):
        """Compare with Python. `stored` is the same rows as the database holds them."""
        chosen, p = self.score(model, frame if stored is None else stored, types)
        np.testing.assert_allclose(p, model.predict_proba(frame), rtol=0, atol=1e-6)
        assert chosen == model.predict(frame).tolist()


@pytest.fixture(scope="session")
def postgres():
    """Start a server of our own, which listens only on a socket in a temporary folder."""
    versions = Path("/usr/lib/postgresql").glob("*/bin")
    path = os.pathsep.join([os.environ.get("PATH", ""), *map(str, sorted(versions, reverse=True))])
    initdb, pg_ctl = (shutil.which(program, path=path) for program in ("initdb", "pg_ctl"))
    if not initdb or not pg_ctl:
        pytest.skip("the PostgreSQL server is not installed: initdb and pg_ctl were not found")
    with tempfile.TemporaryDirectory() as folder:
        account = {}
        if os.geteuid() == 0:  # The server refuses to run as root.
            users = {user.pw_name: user for user in pwd.getpwall()}
            user = users.get("postgres") or users["nobody"]
            account = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            os.chown(folder, user.pw_uid, user.pw_gid)

        def run(*command):
            subprocess.run([*command, "-D", f"{folder}/data"], check=True, cwd=folder, **account)

        run(initdb, "--no-sync", "--auth=trust", "-U", "tests", "-E", "UTF8", "--locale=C")
        options = f"-k '{folder}' -p 5432 -c listen_addresses='' -c fsync=off"
        run(pg_ctl, "start", "--wait", "-l", f"{folder}/log", "-o", options)
        try:
            where = {"host": folder, "port": 5432, "user": "tests", "dbname": "postgres"}
            with psycopg.connect(**where, autocommit=True, prepare_threshold=None) as connection:
                yield connection
        finally:
            run(pg_ctl, "stop", "--wait", "-m", "immediate")


@pytest.fixture(scope="module", params=["duckdb", "sqlite", "postgres"])
def database(request):
    if request.param == "postgres":
        yield Database("postgres", request.getfixturevalue("postgres"), psycopg.Error)
        return
    library = duckdb if request.param == "duckdb" else sqlite3
    with closing(library.connect(":memory:")) as connection:
        yield Database(request.param, connection, library.Error)
