"""Batches from CSV files."""

import os
from collections.abc import Sequence

from mxcore import _native
from mxcore._options import Path, options_of
from mxcore._seeds import next_seed
from mxcore.io._built_in import CoreIter


class CSVIter(CoreIter):
    """Batches from a text file with a sample on each line, or a folder of such files. All is read into memory.

    Without `label_csv`, every label is 0. Other keywords are the core's options: `dtype`, `last_batch_handle`,
    `data_name`, `label_name`, `num_parts` and `part_index`. The shuffle follows `seed`, or else mx.random.seed.
    """

    def __init__(
        self,
        data_csv: Path,
        data_shape: int | Sequence[int],
        label_csv: Path | None = None,
        label_shape: int | Sequence[int] = (1,),
        *,
        batch_size: int,
        shuffle: bool = False,
        seed: int | None = None,
        **options: object,
    ) -> None:
        options |= {"data_shape": data_shape, "label_shape": label_shape, "batch_size": batch_size, "shuffle": shuffle}
        options["seed"] = next_seed("iterator") if shuffle and seed is None else seed
        words: dict[str, str | bytes] = {**options_of(options), "data_csv": os.fsencode(data_csv)}
        if label_csv is not None:
            words["label_csv"] = os.fsencode(label_csv)
        super().__init__(_native.iterator_create("CSVIter", words))
