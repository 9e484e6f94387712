"""All that users call, beside what they would otherwise use, at two sizes. It needs Linux."""

import argparse
import ctypes
import gc
import logging
import os
import re
import tempfile
import warnings
import weakref
from importlib import import_module
from pathlib import Path
from statistics import median
from time import perf_counter

import pyarrow as pa

from common import header, machine, row

GROUPS = ["files", "graphs", "scores", "family", "commands"]
PEERS = weakref.WeakKeyDictionary()


def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 977


def once(call):
    """Seconds, and the peak of resident memory above the start. A command reports its own peak."""
    gc.collect()
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = megabytes("VmRSS"), perf_counter()
    result = call()
    return perf_counter() - start, getattr(result, "peak", megabytes("VmHWM") - before)


def measured(ours, theirs, warm_up):
    """Of each side, the medians of five runs, or of fewer once it has had a second and a half."""

    def medians(call):
        runs = []
        if warm_up:
            call()
        while len(runs) < 5 and sum(seconds for seconds, _ in runs) < 1.5:
            runs.append(once(call))
        return [median(figure) for figure in zip(*runs, strict=True)]

    if theirs not in PEERS:
        PEERS[theirs] = medians(theirs)
    return medians(ours), PEERS[theirs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=GROUPS, help=" ".join(GROUPS))
    parser.add_argument("--only", default="", help="a pattern for the paths' names")
    options = parser.parse_args()
    logging.disable()
    warnings.simplefilter("ignore")
    print(machine())
    header(
        "Path", "Peer", "Small: ratio", "Large: dgi (s)", "Ratio", "dgi (MB)", "Peer (MB)", "Growth"
    )
    for group in options.groups:
        for name, (peer, make) in import_module(f"paths.{group}").PATHS.items():
            if re.search(options.only, name):
                with tempfile.TemporaryDirectory() as folder:
                    os.chdir(folder)
                    (a, _), (b, _) = measured(*make(1), True)
                    (c, ours), (d, theirs) = measured(*make(10), False)
                    os.chdir(Path(__file__).parent)
                figures = f"{b / a:.1f} {c:.3f} {d / c:.1f} {ours:.0f} {theirs:.0f} {c / a:.0f}"
                row(name, peer, *figures.split())


if __name__ == "__main__":
    main()
