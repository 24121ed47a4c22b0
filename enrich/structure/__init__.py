"""The second stage: observations become one tree, in which each real call appears once."""
