# An OpenTelemetry Collector (contrib) in front of spanjudge. It holds the token, and queues on disk.
# Before version 0.144, write `otlphttp` for `otlp_http`.
# Do not sample or filter single spans here: a trace with holes gives a run with gaps.
receivers:
  otlp:
    protocols:
      # Chat spans are large, and the defaults are 4 and 20 MiB.
      grpc: {endpoint: "${env:LISTEN_HOST:-127.0.0.1}:4317", max_recv_msg_size_mib: 64}
      http: {endpoint: "${env:LISTEN_HOST:-127.0.0.1}:4318", max_request_body_size: 67108864}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 1024}

exporters:
  otlp_http/spanjudge:
    endpoint: ${env:SPANJUDGE_ENDPOINT}  # Such as http://spanjudge:4318
    headers:
      authorization: Bearer ${env:SPANJUDGE_TOKEN}
    sending_queue:
      storage: file_storage
      # By bytes and not by count: spanjudge refuses a request above 64 MiB, and that is never retried.
      batch: {sizer: bytes, min_size: 1000000, max_size: 60000000, flush_timeout: 1s}
    retry_on_failure: {max_elapsed_time: 0s}

extensions:
  file_storage: {directory: /var/lib/otelcol/queue, create_directory: true}

service:
  extensions: [file_storage]
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http/spanjudge]}
    # Some frameworks send their messages only as logs.
    logs: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http/spanjudge]}
