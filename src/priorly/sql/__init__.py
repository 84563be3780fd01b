"""A model as one SELECT, for DuckDB, PostgreSQL or SQLite.

`compiler` turns the terms' formulas into a graph of `expressions`, with the help of `arithmetic`,
`numeric_columns`, `level_columns`, `joint_lookup` and `table_sum`. `decision` goes on to the
probabilities and the prediction, and `query` assembles the statement. What differs between
databases is behind `engine.Engine`.
"""

from priorly.sql.query import to_sql

__all__ = ["to_sql"]
