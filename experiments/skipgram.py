"""Skip-gram on prose beside gensim, and DeepWalk on the citation graphs."""

import argparse
import bz2
import time
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from gensim.corpora.wikicorpus import extract_pages, filter_wiki, tokenize
from gensim.models import KeyedVectors, Word2Vec
from gensim.test.utils import datapath

import dgi
from common import header, machine, row
from dgi.evaluate import logistic_probe

# A hundred articles of the English Wikipedia, which come with gensim.
ARTICLES = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"


def prose():
    with bz2.open(datapath(ARTICLES)) as file:
        lines = (
            line for _, text, _ in extract_pages(file) for line in filter_wiki(text).splitlines()
        )
        return [tokens for tokens in map(tokenize, lines) if len(tokens) > 5]


def ours(text, seed, **settings):
    found = dgi.SkipGram(min_count=5, seed=seed, **settings).fit(text).embed()
    (vectors := KeyedVectors(128)).add_vectors(found.ids, found.vectors)
    return vectors


def gensim(text, seed, **settings):
    threads = torch.get_num_threads()
    return Word2Vec(text, vector_size=128, sg=1, seed=seed, workers=threads, **settings).wv


def words():
    text = prose()
    print(f"{sum(map(len, text)):,} tokens")
    header("Model", "Seconds", "WordSim-353", "SimLex-999")
    for name, fit, settings in [
        ("Untrained", ours, {"steps": 0}),
        ("`SkipGram`, 5 epochs", ours, {}),
        ("gensim, 5 epochs", gensim, {}),
        ("gensim, 15 epochs", gensim, {"epochs": 15}),
    ]:
        runs = []
        for seed in range(3):
            start, vectors = time.perf_counter(), fit(text, seed, **settings)
            runs.append([time.perf_counter() - start])
            for pairs in ("wordsim353.tsv", "simlex999.txt"):
                runs[-1].append(vectors.evaluate_word_pairs(datapath(pairs))[1][0])
        row(name, *(f"{mean:.2f}" for mean in np.mean(runs, 0)))


def our_deepwalk(graph, seed, **settings):
    return dgi.SkipGram(window=10, seed=seed, **settings).fit_transform(graph)


def gensim_deepwalk(graph, seed, walks):
    """So many walks of 40 nodes from each node, for one epoch."""
    random = np.random.default_rng(seed)
    steps = [random.permutation(np.arange(graph.num_nodes).repeat(walks))]
    while len(steps) < 40:
        steps.append(graph.edges.random_neighbours(steps[-1], random))
    vectors = gensim(np.transpose(steps).tolist(), seed, window=10, min_count=1, epochs=1)
    return vectors.vectors[[vectors.key_to_index[node] for node in range(graph.num_nodes)]]


def walks():
    models = {
        "`SkipGram`, 30 epochs": partial(our_deepwalk, epochs=30),
        "`SkipGram`, the default": our_deepwalk,
        **{f"gensim, {n} walks a node": partial(gensim_deepwalk, walks=n) for n in (3, 6, 12)},
    }
    header("Model", "Cora: seconds", "Accuracy", "CiteSeer: seconds", "Accuracy")
    for name, fit in models.items():
        cells = []
        for data in map(dgi.datasets.load, ("cora", "citeseer")):
            runs = []
            for seed in range(3):
                start = time.perf_counter()
                vectors = fit(data.graph, seed)
                seconds = time.perf_counter() - start
                runs.append([seconds, logistic_probe(vectors, data.labels, data.split()).test])
            cells += [f"{mean:.1f}" for mean in np.mean(runs, 0)]
        row(name, *cells)


def recipes():
    header("Graph", "DeepWalk")
    for graph in ("cora", "citeseer", "pubmed"):
        result = dgi.recipes.run(
            replace(dgi.recipes.read_recipe("deepwalk-cora"), dataset=graph), 5
        )
        row(graph, f"{result.mean:.1f} ± {result.std:.1f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (words, walks, recipes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=" ".join(tables))
    print(machine())
    for name in parser.parse_args().tables:
        tables[name]()
