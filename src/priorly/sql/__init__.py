"""A model as one SELECT, for DuckDB, PostgreSQL or SQLite.

`formulas` turns the terms' formulas into `values`, with the help of `arithmetic`, `columns`,
`levels` and `matching`. `deciding` goes on to the prediction, and `query` assembles the statement.
What differs between databases is behind `engine.Engine`.
"""

from priorly.sql.query import to_sql

__all__ = ["to_sql"]
