# Roles for OpenSearch's security plugin, to add to its roles.yml.
# With another index prefix, put it in place of "spanjudge" in the patterns.

# For `serve`, and every command that writes, in all projects.
spanjudge_writer:
  cluster_permissions: &writer_cluster
    - indices:admin/index_template/get
    - indices:admin/index_template/put
    - indices:data/read/mget
    - indices:data/read/scroll*  # Deleting by query scrolls.
    - indices:data/write/bulk
  index_permissions:
    - index_patterns:
        - spanjudge-*
        - otel-v1-apm-span-spanjudge--*
        - logs-otel-v1-spanjudge--*
        - otel-v1-apm-service-map-spanjudge
        - otel-v1-genai-evaluation-spanjudge
        - spanjudge.*
        - otel-v1-apm-span-spanjudge.*
        - logs-otel-v1-spanjudge.*
        - otel-v1-apm-service-map-spanjudge.*
        - otel-v1-genai-evaluation-spanjudge.*
      allowed_actions: &writing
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
# It reads the default project, whose store also lists every project's people and the hashes of their keys.
spanjudge_reader:
  cluster_permissions: &reader_cluster
    - indices:admin/index_template/get
    - indices:data/read/mget
    - indices:data/read/msearch
  index_permissions:
    - index_patterns:
        - spanjudge-*
        - otel-v1-apm-span-spanjudge--*
        - logs-otel-v1-spanjudge--*
        - otel-v1-apm-service-map-spanjudge
        - otel-v1-genai-evaluation-spanjudge
      allowed_actions: &reading
        - indices:admin/mappings/get
        - indices:admin/refresh*
        - indices:data/read/*

# The same two for the project `shop` alone. Copy them for each project, with the prefix that `projects list` shows.
spanjudge_shop_writer:
  cluster_permissions: *writer_cluster
  index_permissions:
    - index_patterns: &shop
        - spanjudge.shop-*
        - otel-v1-apm-span-spanjudge.shop--*
        - logs-otel-v1-spanjudge.shop--*
        - otel-v1-apm-service-map-spanjudge.shop
        - otel-v1-genai-evaluation-spanjudge.shop
      allowed_actions: *writing

spanjudge_shop_reader:
  cluster_permissions: *reader_cluster
  index_permissions:
    - index_patterns: *shop
      allowed_actions: *reading
