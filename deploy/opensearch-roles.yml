# Roles for OpenSearch's security plugin, to add to its roles.yml.
# With another index prefix, put it in place of "spanjudge" in the patterns.

# For `serve`, and every command that writes.
spanjudge_writer:
  cluster_permissions:
    - indices:admin/index_template/get
    - indices:admin/index_template/put
    - indices:data/read/mget
    - indices:data/read/scroll*  # Deleting by query scrolls.
    - indices:data/write/bulk
  index_permissions:
    - index_patterns: &indices
        - spanjudge-*
        - otel-v1-apm-span-spanjudge--*
        - logs-otel-v1-spanjudge--*
        - otel-v1-apm-service-map-spanjudge
        - otel-v1-genai-evaluation-spanjudge
      allowed_actions:
        - indices:admin/aliases
        - indices:admin/auto_create
        - indices:admin/create
        - indices:admin/mapping/*put
        - indices:admin/mappings/get
        - indices:admin/refresh*
        - indices:admin/settings/update
        - indices:data/read/*
        - indices:data/write/*

# For people in Dashboards, and for `status`, `runs list` and `report` on a store that a writer has set up.
spanjudge_reader:
  cluster_permissions:
    - indices:admin/index_template/get
    - indices:data/read/mget
    - indices:data/read/msearch
  index_permissions:
    - index_patterns: *indices
      allowed_actions:
        - indices:admin/mappings/get
        - indices:admin/refresh*
        - indices:data/read/*
