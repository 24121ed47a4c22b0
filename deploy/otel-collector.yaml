# An OpenTelemetry Collector (contrib) in front of spanjudge. It holds the token, and queues on disk.
# Before version 0.144, write `otlphttp` for `otlp_http`.
# Do not sample or filter single spans here: a trace with holes gives a run with gaps.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:LISTEN_HOST:-127.0.0.1}:4317"}
      http: {endpoint: "${env:LISTEN_HOST:-127.0.0.1}:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 512}
  # Chat spans are large, and spanjudge takes 64 MB a request.
  batch: {timeout: 1s, send_batch_size: 500, send_batch_max_size: 500}

exporters:
  otlp_http/spanjudge:
    endpoint: ${env:SPANJUDGE_ENDPOINT}  # Such as http://spanjudge:4318
    headers:
      authorization: Bearer ${env:SPANJUDGE_TOKEN}
    sending_queue: {storage: file_storage}
    retry_on_failure: {max_elapsed_time: 0s}

extensions:
  file_storage: {directory: /var/lib/otelcol/queue, create_directory: true}

service:
  extensions: [file_storage]
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [otlp_http/spanjudge]}
    # Some frameworks send their messages only as logs.
    logs: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [otlp_http/spanjudge]}
