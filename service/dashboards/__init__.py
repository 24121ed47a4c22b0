"""The saved objects of OpenSearch Dashboards: index patterns, searches, charts and dashboards."""
