# A simulated customer tests the agent in agent.py. It needs OPENAI_API_KEY.
name: refunds
agents:
  refunds:
    type: python
    function: agent:answer
    python: ${AGENT_PYTHON:-python}  # The interpreter that has LangChain.
    replay: context  # In a replay, `answer` wraps every tool.
simulator:
  model: openai:gpt-4o-mini
cases:
  - id: partly-refunded
    user:
      goal: Get the rest of your money for an order back.
      persona: Brief, and a little impatient.
      facts: {order: 7}
      max_turns: 6
    expected_tools:
      - {name: refund, arguments: {order: 7, amount: 25}}
