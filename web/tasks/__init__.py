"""Work that runs users' code, each piece in a process of its own.

So a slow import holds up no page, changed code needs no restart, and cancelling ends all that an agent began.
"""
