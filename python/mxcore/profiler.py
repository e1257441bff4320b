"""MXNet's profiler, whose place `mx.Profiler` takes."""

from mxcore._refusal import refusing_module

__all__: list[str] = []
__getattr__ = refusing_module("profiler", "use mx.Profiler")
