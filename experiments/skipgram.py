"""Skip-gram on prose beside gensim, and DeepWalk on the citation graphs."""

import bz2
import time
from dataclasses import replace

import numpy as np
import torch
from gensim.corpora.wikicorpus import extract_pages, filter_wiki, tokenize
from gensim.models import KeyedVectors, Word2Vec
from gensim.test.utils import datapath

import dgi
from common import header, machine, row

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


if __name__ == "__main__":
    text = prose()
    print(f"{sum(map(len, text)):,} tokens; {machine()}")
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
    header("Graph", "DeepWalk")
    for graph in ("cora", "citeseer", "pubmed"):
        result = dgi.recipes.run(
            replace(dgi.recipes.read_recipe("deepwalk-cora"), dataset=graph), 5
        )
        row(graph, f"{result.mean:.1f} ± {result.std:.1f}")
