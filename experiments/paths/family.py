"""The other methods, beside plain torch or the usual library."""

from functools import partial

import numpy as np
import torch
from gensim.models import Word2Vec
from torch import nn
from torch.nn.functional import cross_entropy, multi_margin_loss, normalize

import dgi
from dgi import methods, mi
from paths.graphs import descend

random = np.random.default_rng(7)


def modules():
    encoder = nn.Sequential(nn.Linear(8, 256), nn.ReLU(), nn.Linear(256, 128))
    return nn.ModuleList([encoder, nn.GRU(128, 256, batch_first=True), nn.Linear(256, 12 * 128)])


def cpc_fit(scale):
    """The peer predicts from 8 places in each window, which is as many as ours."""
    series = torch.randn(100 * scale, 64, 8)

    def theirs():
        encoder, context, heads = model = modules()

        def loss():
            z, places = encoder(series[torch.randperm(len(series))[:32]]), torch.randperm(52)[:8]
            guesses = normalize(heads(context(z)[0][:, places]).view(-1, 128))
            futures = 64 * torch.arange(32)[:, None, None] + places[:, None] + torch.arange(1, 13)
            return cross_entropy(guesses @ normalize(z.flatten(0, 1)).T / 0.1, futures.flatten())

        descend(model, loss, 4 * scale)

    return lambda: dgi.CPC(steps=4 * scale).fit(series), theirs


def cpc_transform(scale):
    series, (encoder, context, _) = torch.randn(300 * scale, 64, 8), modules()
    theirs = torch.no_grad()(
        lambda: [context(encoder(part))[0].mean(1) for part in series.split(128)]
    )
    return partial(dgi.CPC(steps=1).fit(series).transform, series), theirs


def labelled(rows, labels):
    vectors = dgi.Embeddings([*map(str, range(labels))], random.standard_normal((labels, 300), "f"))
    return torch.randn(rows, 384), torch.randint(200, (rows,)), vectors


def devise_fit(scale):
    """The peer also rehearses three times, for a penalty on seen labels."""
    x, y, vectors = labelled(5120 * scale, 200)
    table = normalize(torch.from_numpy(vectors.vectors))

    def theirs():
        for share in (1, 0.64, 0.64, 0.64):
            model = nn.Linear(384, 300, bias=False)

            def loss(model=model):
                rows = torch.randint(len(x), (256,))
                return multi_margin_loss(model(normalize(x[rows])) @ table.T, y[rows], margin=0.1)

            descend(model, loss, max(round(200 * scale * share), 200))

    return lambda: dgi.DeViSE().fit(x, y, label_vectors=vectors), theirs


def devise_predict(scale):
    x, y, vectors = labelled(1000 * scale, 20_000)
    model, table = (
        dgi.DeViSE(steps=1).fit(x, y, label_vectors=vectors),
        torch.tensor(vectors.vectors),
    )
    weight = model.model_.weight.detach()
    return partial(model.predict, x, vectors.ids, 5), lambda: (x @ weight @ table.T).topk(5)


def supervised(scale):
    from pytorch_metric_learning.losses import SupConLoss

    z, y = torch.randn(400 * scale, 128, requires_grad=True), torch.randint(50, (400 * scale,))
    infomax = mi.Infomax(mi.Cosine(0.1), mi.InfoNCE())
    return lambda: infomax(methods.same_label(z, y)).backward(), lambda: SupConLoss(0.1)(
        z, y
    ).backward()


def skip_gram(scale):
    text = (random.zipf(1.2, (2500 * scale, 20)) % (2000 * scale)).astype(str).tolist()
    options = {"vector_size": 128, "sg": 1, "min_count": 1, "workers": torch.get_num_threads()}
    return lambda: dgi.SkipGram(epochs=5).fit(text), partial(Word2Vec, text, **options)


PATHS = {
    "CPC, fit": ("Plain torch", cpc_fit),
    "CPC, transform": ("Plain torch", cpc_transform),
    "DeViSE, fit": ("Plain torch", devise_fit),
    "DeViSE, top 5": ("Plain torch", devise_predict),
    "Supervised contrastive loss": ("pytorch-metric-learning", supervised),
    "Skip-gram": ("gensim", skip_gram),
}
