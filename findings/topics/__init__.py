"""What users ask for: topics that are learnt from their requests, by a model that runs in this process."""
