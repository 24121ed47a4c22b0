# One machine: OpenSearch, Dashboards and spanjudge. docs/deployment.md says how to make the tokens.
name: spanjudge

x-spanjudge: &spanjudge
  build: {context: .., dockerfile: deploy/Dockerfile}
  env_file: [{path: .env, required: false}]  # For a judge's key and the provider's secret, too.
  environment: &environment
    SPANJUDGE_STORE: http://opensearch:9200
    SPANJUDGE_CONFIG: /etc/spanjudge/spanjudge.yaml
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # It has no users, so its port is not published: only the services in this file reach it.
  opensearch:
    image: opensearchproject/opensearch:${OPENSEARCH_VERSION:-3.6.0}
    environment:
      discovery.type: single-node
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms${OPENSEARCH_HEAP:-1g} -Xmx${OPENSEARCH_HEAP:-1g}
    ulimits:
      nofile: {soft: 65536, hard: 65536}
    volumes: ["opensearch:/usr/share/opensearch/data"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=5s"]
      interval: 10s
      start_period: 3m
    restart: unless-stopped

  # Whoever reaches this port can read and change every project's data. Keep it on loopback, for the operator.
  dashboards:
    image: opensearchproject/opensearch-dashboards:${OPENSEARCH_VERSION:-3.6.0}
    environment:
      OPENSEARCH_HOSTS: '["http://opensearch:9200"]'
      DISABLE_SECURITY_DASHBOARDS_PLUGIN: "true"
    ports: ["127.0.0.1:5601:5601"]
    depends_on:
      opensearch: {condition: service_healthy}
    restart: unless-stopped

  # It does not wait for OpenSearch: what comes early is spooled.
  spanjudge:
    <<: *spanjudge
    environment:
      <<: *environment
      SPANJUDGE_TOKEN: ${SPANJUDGE_TOKEN:?set it in deploy/.env}
      SPANJUDGE_READ_TOKEN: ${SPANJUDGE_READ_TOKEN:?set it in deploy/.env}
      SPANJUDGE_ADMIN_TOKEN: ${SPANJUDGE_ADMIN_TOKEN:?set it in deploy/.env}
    ports:
      - ${SPANJUDGE_PUBLISH:-127.0.0.1}:4317:4317
      - ${SPANJUDGE_PUBLISH:-127.0.0.1}:4318:4318
      - ${SPANJUDGE_PUBLISH:-127.0.0.1}:4380:4380
    volumes: ["spool:/data", "./settings:/etc/spanjudge:ro"]
    stop_grace_period: 45s
    restart: unless-stopped

  install-dashboards:
    <<: *spanjudge
    command:
      - dashboards
      - install
      - --url=http://dashboards:5601
      - --web-url=${SPANJUDGE_WEB_URL:-http://127.0.0.1:4380}
      - --wait=600
    volumes: ["./settings:/etc/spanjudge:ro"]
    healthcheck: {disable: true}
    depends_on: [dashboards]

volumes:
  opensearch:
  spool:
