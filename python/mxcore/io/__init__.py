"""Batches, and the iterators that give them."""

from mxcore.io._built_in import MNISTIter, NDArrayIter
from mxcore.io._csv import CSVIter
from mxcore.io._images import ImageRecordInt8Iter, ImageRecordIter, ImageRecordUInt8Iter
from mxcore.io._prefetching import PrefetchingIter
from mxcore.io._resizing import ResizeIter
from mxcore.io.io import DataBatch, DataDesc, DataIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageRecordInt8Iter",
    "ImageRecordIter",
    "ImageRecordUInt8Iter",
    "MNISTIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]
