"""Our time on each path of every_path.py, beside that of an earlier commit. It needs git."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import header, machine, row
from every_path import GROUPS

ROOT = Path(__file__).parents[1]
# It runs in either tree, so it uses only what both have. Each request is a line of Python.
WORKER = """
import logging, os, sys, tempfile, warnings
from importlib import import_module
from every_path import once

def paths(group):
    return import_module(f"paths.{group}").PATHS

def set_up(group, name, scale):
    global call, folder
    folder = tempfile.TemporaryDirectory()
    os.chdir(folder.name)
    call = paths(group)[name][1](scale)[0]
    call()

logging.disable()
warnings.simplefilter("ignore")
for line in sys.stdin:
    print(repr(eval(line)), flush=True)
"""


class Tree:
    """A warm process that imports dgi from one folder."""

    def __init__(self, root):
        environment = os.environ | {"PYTHONPATH": f"{root}{os.pathsep}{root / 'experiments'}"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([sys.executable, "-Pc", WORKER], env=environment, **pipes)

    def ask(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        return eval(self.process.stdout.readline())


def compare(trees, group, name, scale, rounds):
    """Return each tree's fastest time. They take turns, so that both meet the same noise."""
    for tree in trees:
        tree.ask(f"set_up({group!r}, {name!r}, {scale})")
    times = [[], []]
    while len(times[0]) < rounds or (len(times[0]) < 5 * rounds and sum(times[0]) < 1):
        for tree, own in zip(trees, times, strict=True):
            own.append(tree.ask("once(call)[0]"))
    return map(min, times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=GROUPS, help=" ".join(GROUPS))
    parser.add_argument("--commit", default="d891e5e")
    parser.add_argument("--only", default="", help="a part of the paths' names")
    parser.add_argument("--scale", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", options.commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        trees = [Tree(Path(earlier)), Tree(ROOT)]
        print(machine())
        header("Path", f"{options.commit} (s)", "Now (s)", "Now over then")
        for group in options.groups:
            for name in trees[0].ask(f"[*paths({group!r})]"):
                if options.only in name:
                    then, now = compare(trees, group, name, options.scale, options.rounds)
                    row(name, f"{then:.3f}", f"{now:.3f}", f"{now / then:.2f}")
        for tree in trees:
            tree.process.communicate()


if __name__ == "__main__":
    main()
