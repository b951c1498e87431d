"""How a function's keyword is spelled on the command line."""

_REPEATED = {
    "false_accept_rates": "false_accept_rate",
    "pose_edges_deg": "pose_edge_deg",
    "metrics": "metric",
}


def flag(keyword: str) -> str:
    return f"--{_REPEATED.get(keyword, keyword).replace('_', '-')}"
