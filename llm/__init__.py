"""Calls a model: messages and a schema in, a reply and its tokens out."""
