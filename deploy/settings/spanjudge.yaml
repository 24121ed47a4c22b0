# The store and the tokens come from the environment. `spanjudge init` shows every other setting.
web: {cases: /data/cases.yaml}

live:
  - name: checks
    evaluators: evaluators.yaml

# retention: {days: 30}

# For teams: see docs/access.md. A project's own settings go in projects/NAME/spanjudge.yaml, beside this file.
# sign_in:
#   issuer: https://login.example.com
#   client_id: spanjudge
#   client_secret: ${SIGN_IN_SECRET}
