"""The public Python API, and the pytest plug-in."""
