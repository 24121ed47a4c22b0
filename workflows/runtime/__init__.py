"""What the language means at run time, whatever the framework. Generated scripts carry a copy of it.

A script puts these modules in one namespace, and has no spanjudge. So they may import only each other,
`state_values`, the standard library and pydantic, and each other only by `from .module import name`. No two
may define the same name. Names that start with `after_` or `agent_` are kept for a workflow's agents.
"""
