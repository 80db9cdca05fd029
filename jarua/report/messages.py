"""Message templates for the HTML report and the terminal."""

from jarua.schemas import results
from jarua.schemas.formatting import format_percent_floor, format_percent_range
from jarua.schemas.reports import AuditResult, PairStatus

STATUS_HEADINGS: dict[PairStatus, str] = {
    "anchor": "Known pair",
    "suspect": "Known pair, in doubt",
    "found": "Match",
    "standing": "Match, from the earlier run",
    "joined": "Match, through other accounts",
    "rejected": "Known to differ",
    "taken": "Matched to another",
    "unlikely": "Below threshold",
    "outranked": "A rival fits better",
    "contested": "A rival scores as high",
    "held back": "Held back",
    "not mutual": "Not near enough",
    "unlearnt": "No model",
    "not compared": "Not compared",
}
STATUS_REASONS: dict[PairStatus, str] = {
    "anchor": "This pair was given as an anchor, and is taken on trust.",
    "suspect": "This pair was given as an anchor, but the evidence contradicts it. It stays in the matches: check it.",
    "found": "Matched: the run chose each as the other's best fit.",
    "standing": "Matched: the earlier run matched these two, and the evidence has not changed enough to part them.",
    "joined": "Matched: this pair alone would not do, but the two fit the same other accounts.",
    "rejected": "Not matched: the job lists these two as different people.",
    "taken": "Not matched: one of the two is matched to someone else, and a user has one partner at most.",
    "unlikely": "Not matched: the probability is not above the {threshold} needed.",
    "outranked": "Not matched: a rival fits one of the two at least as well.",
    "contested": "Not matched: a rival is less probable but has as high a score, and a match has to lead in score.",
    "held back": "Not matched: the earlier run left these two apart, and the evidence has hardly changed.",
    "not mutual": "Not matched: this method needs each to be clearly the other's nearest, at a cosine above {cosine}.",
    "unlearnt": "Not matched: the run had too little to learn from, so it only ranks candidates. Add anchors.",
    "not compared": "Not matched: neither the profiles nor the matched friends put these two among the candidates.",
}
MULTI_NETWORK_REASONS: dict[PairStatus, str] = {
    "found": "Matched: the probability is above the {threshold} needed, and their other accounts agree.",
    "taken": "Not matched: the person of one of the two has another account in the other's network.",
    "held back": "Not matched: their other accounts do not fit together, or the earlier run left them apart.",
}
NO_CANDIDATES_REASON = "Not matched: no free user shares enough with this one to be a candidate."

NO_NEIGHBOURS_GROUP = "no friends to compare"
GROUP_DESCRIPTIONS = {
    results.CROSS_COLUMN_GROUP: "Text of one column that turns up in another, such as a handle in a bio, "
    "and whole profiles.",
    results.COMMON_NEIGHBOURS_GROUP: "Matched users whom both are related to, against those whom only one is.",
    results.GRAPH_POSITION_GROUP: "How many relations each has, and the matched users beyond their direct friends.",
    results.ENCODER_GROUP: "A neural network's view of both users' profiles and relations.",
    results.LINKED_ACCOUNTS_GROUP: "Third accounts that seem to belong with both, "
    "against those that belong with only one.",
    results.TYPED_NODES_GROUP: "What the two have written, and what else they are linked to.",
    results.POST_PLACES_GROUP: "Where the two have posted, and whether at the same times.",
    results.POST_TIMES_GROUP: "When the two have posted.",
    NO_NEIGHBOURS_GROUP: "One of the two has no relations. "
    "Unlike an ordinary candidate, they have none that agree or disagree.",
}
LEGEND = "Each row adds points of log-odds, and one point multiplies the odds by 2.7. A value is what was measured."
COMPETITOR_ADJUSTMENT = "rivals for either user, or their other matches"
CALIBRATION_ADJUSTMENT = "how often such pairs are right, as many users have no partner"


def format_audit_sentences(audit: AuditResult) -> list[str]:
    """Return sentences that report the counts, precision, recall bound and required sample size of `audit`."""
    matches, misses = audit["matches"], audit["misses"]
    verdict_count = matches["same"] + matches["different"] + matches["unsure"]
    sentences = [
        f"Of {verdict_count:,} random matches among the {matches['among']:,} found, {matches['same']:,} are right and "
        f"{matches['different']:,} wrong{f', and {matches["unsure"]:,} may be either' if matches['unsure'] else ''}.",
        f"Precision: {format_percent_floor(audit['precision'])}, "
        f"with a 95% interval of {format_percent_range(audit['interval'])}.",
    ]
    if audit["agrees"] is not None:
        agreement = (
            "agrees with these verdicts, within chance" if audit["agrees"] else "does not agree with these verdicts"
        )
        sentences.append(f"The run's own estimate, {format_percent_floor(audit['estimate'])}, {agreement}.")
    if (missed := audit["missed"]) and audit["most_recall"]:
        sentences.append(
            f"Of the {misses['among']:,} likely misses, {missed[0]:,.0f} to {missed[1]:,.0f} are true pairs. So recall "
            f"is at most {format_percent_range([0, audit['most_recall']])[2:]}. "
            "Pairs that left no trace cannot be counted, and may "
            "make it far lower."
        )
    else:
        sentences.append("No likely miss was judged, so nothing can be said of recall.")
    margin_text = f"{100 * audit['margin']:g} points"
    if audit["further"]:
        sentences.append(f"To know the precision within {margin_text}, judge about {audit['further']:,} more matches.")
    elif max(abs(bound - (audit["precision"] or 0)) for bound in audit["interval"]) <= audit["margin"]:
        sentences.append(f"No more pairs are needed to know the precision within {margin_text}.")
    else:
        sentences.append(f"To know the precision within {margin_text}, decide the unsure pairs.")
    return sentences
