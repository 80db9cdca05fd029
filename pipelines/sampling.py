"""Seeded sampling that depends only on the rows' content, not on their order, their partitioning or the engine."""

from jarua.engine.frames import Frame, quote_columns, sql


def sample_per_group(rows: Frame, sample_size: int, seed: int, item_column: str, *group_columns: str) -> Frame:
    """Return up to `sample_size` rows of each group, with their 1-based pseudorandom rank in the column `draw`.

    `item_column` and `group_columns` must contain integers or strings: the engines format other types differently.
    """
    digest = t"md5(concat_ws(',', {seed}, {quote_columns(*group_columns, item_column)}))"
    window = t"PARTITION BY {quote_columns(*group_columns)} ORDER BY {digest}, {quote_columns(item_column)}"
    rank = t"row_number() OVER ({window})"
    return sql(t"SELECT * FROM (SELECT *, {rank} AS draw FROM {rows}) WHERE draw <= {sample_size}")
