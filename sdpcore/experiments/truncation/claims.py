"""Which of the inequalities the estimates bear out."""

from sdpcore.engine.rows import at_most
from sdpcore.experiments.truncation.request import Truncation
from sdpcore.result import Claim, Estimate

_CENTRED = "P(norm(e) - sqrt(S) mu > t)"
# Name: the smaller row, the larger row, and the statement.
CLAIMS = {
    "tail_bound": (
        "tail",
        "tail_bound",
        "P(norm(e) > t) <= E exp(-max(t - sqrt(S) mu, 0)^2 / (2 S sigma^2))",
    ),
    "centred_bound": ("centred_tail", "centred_bound", f"{_CENTRED} <= E exp(-t^2 / (2 S sigma^2))"),
    "theorem_3_as_printed": ("centred_tail", "printed_bound", f"{_CENTRED} <= E exp(-t / (S sigma^2))"),
    "borell_tis_as_printed": (
        "centred_tail",
        "printed_squared_bound",
        f"{_CENTRED} <= E exp(-t^2 / (S sigma^2))",
    ),
}


def claims(request: Truncation, estimates: list[Estimate]) -> list[Claim]:
    process = request.process
    as_in_article = (request.norm, request.remainder, process.discount) == ("sup", "dropped", 0)
    as_in_article &= process.is_centred
    rows = {(row.name, *row.at.values()): row for row in estimates}
    return [
        Claim(name=name, at=row.at, statement=statement, verdict=at_most(row, bound))
        for row in estimates
        for name, (small, large, statement) in CLAIMS.items()
        if row.name == small and (as_in_article or not name.endswith("_as_printed"))
        if (bound := rows.get((large, *row.at.values())))
    ]
