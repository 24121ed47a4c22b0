"""tau-bench's 200 recorded runs of GPT-4o, through public commands alone."""

import pytest

WRITES = """
evaluators:
  - type: trajectory
    name: writes
    match: unordered
    arguments: exact
    skip_failed: true
    only: [book_reservation, cancel_reservation, send_certificate, update_reservation_baggages,
           update_reservation_flights, update_reservation_passengers]
"""


@pytest.mark.slow
def test_the_published_figures_are_reproduced(cli, store_location, public_data):
    cli("import", public_data / "tau-bench" / "airline.jsonl.gz")
    (cli.folder / "writes.yaml").write_text(WRITES)
    scored = cli.json("reevaluate", "--evaluators", "writes.yaml")
    assert scored == {"matched": 200, "scored": 200, "unchanged": 0, "errors": 0}

    (agent,) = cli.json("report", "tau-airline")["agents"].values()
    reward = agent["scores"]["reward"]
    assert {k: round(p, 3) for k, p in reward["pass_hat_k"].items()} == {
        "1": 0.42,
        "2": 0.273,
        "3": 0.22,
        "4": 0.2,
    }
    assert (round(reward["pass_at_k"]["4"], 2), round(reward["stderr"], 3)) == (0.72, 0.052)
    assert (agent["runs"], agent["tool_calls"], agent["failed_tool_calls"]) == (200, 1164, 73)

    calibration = cli.json("calibrate", "writes", "--against", "reward")
    assert calibration["confusion"] == {"true_pass": 83, "false_pass": 4, "false_fail": 1, "true_fail": 112}
    assert round(calibration["kappa"], 2) == 0.95
