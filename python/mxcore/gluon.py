"""MXNet's imperative API, which the library does not have."""

from mxcore._refusal import refusing_module

__all__: list[str] = []
__getattr__ = refusing_module("gluon", "build with mx.sym, or open an exported model with mx.Model.load")
