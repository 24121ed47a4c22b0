"""Spans and logs as documents of OpenSearch, in Data Prepper's shape."""
