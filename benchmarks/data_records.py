"""Random reads from RecordIO in a process of its own, which may be MXNet's Python.

data_records.py PACKAGE STEM prints the microseconds of one read, and a checksum of all records.
"""

import importlib
import random
import statistics
import sys
import time
import zlib


def main(package: str, stem: str) -> None:
    reader = importlib.import_module(package).recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "r")
    keys = random.Random(0).sample(reader.keys, len(reader.keys))
    checksum, times = 0, []
    for key in keys:
        checksum = zlib.crc32(reader.read_idx(key), checksum)
    for _ in range(9):
        start = time.perf_counter()
        for key in keys:
            reader.read_idx(key)
        times.append(time.perf_counter() - start)
    print(1e6 * statistics.median(times) / len(keys), checksum)


if __name__ == "__main__":
    main(*sys.argv[1:])
