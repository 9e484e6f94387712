"""CPC on series, on columns of image patches, on the next tokens of sentences, and on walks."""

import argparse
from collections import Counter

import numpy as np
import torch
from sklearn.feature_extraction.text import CountVectorizer
from torch import nn

import dgi
from common import header, row
from corpora import basic_motions, cifar_pixels, probe, sentences, summary, words


def series(seed):
    cases, labels, split = basic_motions(seed)
    model = dgi.CPC(seed=seed, progress=False)
    return cases, cases[split.train], cases, model, labels, split


def one_shot(seed):
    """With all its labels the task is too easy to tell models apart, so the probe gets four."""
    *rest, labels, split = series(seed)
    firsts = split.train[np.unique(labels[split.train], return_index=True)[1]]
    return *rest, labels, split._replace(train=firsts, validation=firsts)


class Patch(nn.Sequential):
    def __init__(self):
        convolutions = [nn.Conv2d(3, 48, 3), nn.ReLU(), nn.Conv2d(48, 128, 2, 2), nn.ReLU()]
        super().__init__(*convolutions, nn.Flatten(), nn.Linear(128 * 9, 128))

    def forward(self, columns):
        return super().forward(columns.flatten(0, 1)).unflatten(0, columns.shape[:2])


def images(seed):
    """A 7 by 7 grid of half-overlapping patches. In each column, the upper predict the lower."""
    pixels, labels, split = cifar_pixels(seed)
    columns = pixels.unfold(2, 8, 4).unfold(3, 8, 4).permute(0, 3, 2, 1, 4, 5)
    model = dgi.CPC(encoder=Patch(), horizon=5, batch_size=64, steps=2000, seed=seed)
    return pixels, columns[split.train].flatten(0, 1), columns.flatten(0, 1), model, labels, split


def text(name, seed):
    texts, labels, split = sentences(name, seed)
    counts = Counter(word for at in split.train for word in words(texts[at]))
    numbers = {word: n for n, word in enumerate((w for w in counts if counts[w] > 1), 1)}
    tokens = [[numbers.get(word, 0) for word in words(one)] for one in texts]
    table = nn.Embedding(len(numbers) + 1, 128)
    nn.init.normal_(table.weight, std=0.1)
    model = dgi.CPC(encoder=table, horizon=3, batch_size=64, steps=1000, seed=seed)
    bags = CountVectorizer(analyzer=words).fit([texts[at] for at in split.train]).transform(texts)
    return bags.astype(float), [tokens[at] for at in split.train], tokens, model, labels, split


def walks(encoder, seed):
    data = dgi.datasets.load("cora")
    model = dgi.CPC(encoder=encoder, seed=seed)
    return data.graph.features, data.graph, data.graph, model, data.labels, data.split()


DOMAINS = {
    "BasicMotions": series,
    "BasicMotions-4": one_shot,
    "CIFAR-100": images,
    "TREC": lambda seed: text("TREC", seed),
    "MR": lambda seed: text("MR", seed),
    "Cora": lambda seed: walks("multiscale", seed),
    "Cora-gcn": lambda seed: walks("gcn", seed),
}


def scores(domain, seed):
    """Of the raw input, and then of c and of z, each untrained and trained."""
    torch.manual_seed(seed)
    raw, seen, every, model, labels, split = DOMAINS[domain](seed)
    models = [model.clone(steps=0).fit(seen), model.fit(seen)]
    vectors = [one.transform(every, representation=kind) for kind in "cz" for one in models]
    # An image's vector is the mean of its columns'.
    pooled = [one.reshape(len(labels), -1, one.shape[1]).mean(1) for one in vectors]
    return [probe(one, labels, split) for one in (raw, *pooled)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("domains", nargs="*", default=[*DOMAINS])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--part", choices=["validation", "test"], default="test")
    options = parser.parse_args()
    header("Data", "Raw input", "Untrained c", "CPC c", "Untrained z", "CPC z")
    for domain in options.domains:
        runs = [scores(domain, seed) for seed in range(options.seeds)]
        row(domain, *(summary(column, options.part) for column in zip(*runs, strict=True)))
