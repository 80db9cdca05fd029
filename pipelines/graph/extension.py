"""Extend each network with the relations that its paired users have in the other network (JARUA eq. 7)."""

from graphframes import GraphFrame
from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def find_added_relations(relations: DataFrame, pairs: DataFrame) -> DataFrame:
    """Return (fold, src, dst) for each relation between two paired users that their partners do not have.

    `src` and `dst` are the partners. `pairs` is (fold, source, target), one-to-one within a fold. A user's partners in
    all folds are stored in one vertex attribute, so the motif matches each relation of either network once, regardless
    of the degrees.
    """
    partners = pairs.selectExpr("fold", "stack(2, source, target, target, source) AS (id, partner)")
    paired_users = partners.groupBy("id").agg(
        F.map_from_entries(F.collect_list(F.struct("fold", "partner"))).alias("partners")
    )
    paired_relations = GraphFrame(paired_users, relations).find("(a)-[]->(b)")
    by_fold = paired_relations.select(F.explode("a.partners").alias("fold", "one"), "b.partners")
    mapped_relations = by_fold.select("fold", "one", F.try_element_at("partners", "fold").alias("other")).dropna()
    # The networks order their users differently, so a mapped relation can have src > dst.
    ordered = mapped_relations.select(
        "fold", F.least("one", "other").alias("src"), F.greatest("one", "other").alias("dst")
    )
    return ordered.join(relations, ["src", "dst"], how="left_anti").select("fold", "src", "dst")
