"""MXNet's recording of gradients, which the library does not have."""

from mxcore._refusal import refusing_module

__all__: list[str] = []
__getattr__ = refusing_module("autograd", "bind a symbol and call its executor's backward")
