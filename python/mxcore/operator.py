"""MXNet's operators written in Python, which the library does not have."""

from mxcore._refusal import refusing_module

__all__: list[str] = []
__getattr__ = refusing_module("operator", "compose the built-in operators of mx.sym")
