"""Labelled series, images and sentences from `DGI_DATA`, and one probe for them all."""

import os
import re
from pathlib import Path

import numpy as np
import torch

import dgi
from dgi.datasets import Split
from dgi.io.sequence_files import read_ts


def data_file(name):
    return Path(os.environ["DGI_DATA"], name)


def given_test(train, test, seed):
    """A fifth of the `train` rows, which come first, choose the probe's strength."""
    order = np.random.default_rng(seed).permutation(train)
    return Split(order[train // 5 :], order[: train // 5], np.arange(train, train + test))


def basic_motions(seed):
    (train, known), (test, hidden) = (
        read_ts(data_file(f"series/BasicMotions_{part}.ts")) for part in ("TRAIN", "TEST")
    )
    cases = np.stack(train.arrays + test.arrays)
    return cases, np.array(known + hidden), given_test(len(known), len(hidden), seed)


def cifar_pixels(seed):
    """[images, 3, 32, 32] from 0 to 1."""
    data = dgi.datasets.ZERO_SHOT["cifar100"]()
    pixels = np.stack([data.inputs.open(row) for row in range(len(data.labels))])
    split = dgi.evaluate.random_splits(len(pixels), [0.6, 0.2, 0.2], 1, seed)[0]
    classes = np.unique(data.labels, return_inverse=True)[1]
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255, classes, split


def sentences(name, seed):
    """TREC with its six coarse classes and its test set, or MR split 60/20/20."""

    def lines(file):
        return data_file(f"text/{file}").read_text("latin-1").strip().split("\n")

    if name == "TREC":
        train, test = lines("TREC.train"), lines("TREC.test")
        labels = np.array([line.partition(":")[0] for line in train + test])
        texts = [line.partition(" ")[2] for line in train + test]
        return texts, labels, given_test(len(train), len(test), seed)
    good, bad = lines("rt-polarity.pos"), lines("rt-polarity.neg")
    labels = np.arange(len(good + bad)) < len(good)
    return good + bad, labels, dgi.evaluate.random_splits(len(labels), [0.6, 0.2, 0.2], 1, seed)[0]


def words(text):
    return re.findall(r"\w+|[^\w\s]", text.lower())


def probe(vectors, labels, split):
    """Validation and test accuracy, on columns that are centred on the training rows."""
    if not hasattr(vectors, "nnz"):
        vectors = np.asarray(vectors).reshape(len(labels), -1)
        vectors = vectors - vectors[split.train].mean(0)
    return dgi.evaluate.logistic_probe(vectors, labels, split)


def summary(runs, part="test"):
    scores = [getattr(run, part) for run in runs]
    return f"{np.mean(scores):.1f} ± {np.std(scores):.1f}"
