"""MXNet's profiler, whose place `mx.Profiler` takes."""

from mxcore._refusal import refusing_module

__getattr__ = refusing_module("profiler", "use mx.Profiler")
