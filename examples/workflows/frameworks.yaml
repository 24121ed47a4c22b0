# One workflow on three frameworks. docs/workflows.md shows how to make the two environments.
name: frameworks
agents:
  langgraph: {type: workflow, file: triage-v2.oaf, tools: shop.py, target: langgraph}
  autogen: {type: workflow, file: triage-v2.oaf, tools: shop.py, target: autogen, python: "${AUTOGEN_PYTHON:-.venv-autogen/bin/python}"}
  crewai: {type: workflow, file: triage-v2.oaf, tools: shop.py, target: crewai, python: "${CREWAI_PYTHON:-.venv-crewai/bin/python}"}
cases:
  - id: shipped
    input: Where is order 1042?
    expected_contains: [shipped]
    expected_tools: [{name: look_up_order, arguments: {number: 1042}}]
  - id: delayed
    input: I have waited two weeks for order 1043.
    expected_contains: [stock]
    expected_tools: [{name: look_up_order, arguments: {number: 1043}}]
  - id: password
    input: How do I change my password?
    expected_contains: [password]
    expected_tools: []
evaluators:
  - {type: contains}
  - {type: trajectory, match: in_order}
