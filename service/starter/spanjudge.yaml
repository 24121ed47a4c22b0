# spanjudge's settings. Each is shown with its default, or with an example.
# Flags beat the environment, which beats this file. ${VAR} and ${VAR:-default} are filled in.

# A folder (SQLite) or an OpenSearch URL. `spanjudge opensearch start` gives you a local one.
store: .spanjudge
# index_prefix: spanjudge
# opensearch: {username: spanjudge, password: "${OPENSEARCH_PASSWORD}", ca_file: ca.pem}

# For `spanjudge ask`, `doctor`, the web pages, and suites that name no agents of their own.
agents:
  example: {type: python, function: "example_agent:answer", description: Converts units}
  # prod:   {type: ag-ui, url: "http://127.0.0.1:8000/agent"}
  # graph:  {type: langgraph, url: "http://127.0.0.1:2024", assistant: agent}
  # script: {type: command, command: [python, agent.py]}

# The model behind `{type: judge}` evaluators.
# judge: {model: "openai:your-model", base_url: "http://127.0.0.1:8080/v1"}

# `serve` scores production runs as they settle.
# live:
#   - name: support
#     where: agent:support
#     sample: 0.1
#     evaluators: [{type: tool_errors}, {type: judge, rubric: task_completion}]
#     daily_budget_usd: 5

# `serve` tells you when production gets worse, and when scoring stops.
# alerts:
#   - {name: errors, when: error_rate, above: 0.1, window: 15m, notify: "${SLACK_URL}"}
#   - {name: new problems, when: finding, notify: "${SLACK_URL}"}

# The most seconds that a run waits for its agent's spans.
# span_wait: 10

# collector:
#   host: 127.0.0.1     # Any other address needs SPANJUDGE_TOKEN.
#   grpc_port: 4317
#   http_port: 4318
#   web_port: 4380
#   settle: 5           # Seconds of quiet after which a trace becomes a run.

# web:
#   admin_token: "${MY_ADMIN_TOKEN}"   # Without one, each start makes its own and prints it in a link.
#   read_token: "${MY_READ_TOKEN}"     # For those who read and label from other machines.
#   hosts: [runs.example.com]          # The names by which browsers reach the pages.
#   cases: cases.yaml                  # Where "Save as case" writes.

# Credentials are redacted with no settings. These rules add to that, before anything is written to a disk.
# redaction:
#   presets: [emails, card_numbers]
#   keys: [ssn, "*_pin"]
#   patterns: ['CUST-\d{6}']

# Counted from receipt. Labelled runs and experiments stay.
# retention: {days: 30}

# limits: {max_request_mb: 64, max_in_flight_mb: 128, max_spool_mb: 1024, max_depth: 30}

# Span attributes to filter and chart by.
# attributes: {tenant.id: keyword, cart.total: double}

# US dollars per million tokens, for models that the price table lacks.
# prices: {my-model: {input: 0.5, output: 1.5}}
