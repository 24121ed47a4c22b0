# Run it with: spanjudge run suite.yaml
# It uses the agents of spanjudge.yaml, unless it has an `agents` key of its own.
name: first

cases:  # Or the path of a YAML, JSON, JSON Lines or CSV file.
  - id: distance
    input: How far is 26.2 miles in km?
    expected_contains: [42.2 km]
    expected_tools: [{name: convert, arguments: {amount: 26.2, unit: miles}}]
  - id: weight
    input: Convert 10 pounds, please.
    expected_contains: [4.5 kg]
    expected_tools: [convert]
  - id: small-talk
    input: Good morning!
    expected_contains: [convert]
    expected_tools: []  # No call is expected.

evaluators:
  - {type: contains}
  - {type: trajectory, match: strict}
  # - {type: judge}  # Rates each case's `expected_outcomes`. It needs `judge` in spanjudge.yaml.
