"""MXNet's monitor, which the library does not have."""

from mxcore._refusal import refusing_module

__all__: list[str] = []
__getattr__ = refusing_module("monitor", "bind get_internals() to see the values inside a graph")
