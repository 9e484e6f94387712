"""NT-Xent against its temperature, supervised contrastive training, and Info-Sentence-BERT."""

import argparse

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import affine_grid, grid_sample, normalize

import dgi
from common import header, row
from corpora import probe, sentences, summary
from dgi import methods, mi

BERT = "distilbert/distilbert-base-uncased"


def fit(module, loss, steps, rate):
    optimiser = torch.optim.Adam(module.parameters(), rate)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


def digits(seed):
    images, labels = map(torch.tensor, load_digits(return_X_y=True))
    split = dgi.evaluate.random_splits(len(labels), [0.6, 0.2, 0.2], 1, seed)[0]
    torch.manual_seed(seed)
    layers = [nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 32)]
    return images.float() / 16, labels, split, nn.Sequential(*layers)


def jittered(images):
    warps = torch.eye(2, 3) + 0.12 * torch.randn(len(images), 2, 3)
    grid = affine_grid(warps, [len(images), 1, 8, 8], align_corners=False)
    return grid_sample(images.view(-1, 1, 8, 8), grid, align_corners=False).flatten(1)


def nt_xent(temperature, seed):
    images, labels, split, encoder = digits(seed)
    infomax = mi.Infomax(mi.Cosine(temperature or 1), mi.InfoNCE())

    def loss():
        batch = images[split.train[torch.randperm(len(split.train))[:256]]]
        return infomax(methods.two_views(encoder(jittered(batch)), encoder(jittered(batch))))

    fit(encoder, loss, 1000 if temperature else 0, 2e-3)
    views = encoder(jittered(images[split.test].repeat(2, 1))).detach().numpy()
    pairs = np.arange(len(views)).reshape(2, -1)
    alignment, uniformity, _ = dgi.evaluate.geometry_scores(views, pairs)
    return (
        alignment.mean,
        uniformity.mean,
        probe(encoder(images).detach(), labels.numpy(), split).test,
    )


def supervised(steps, seed):
    images, labels, split, encoder = digits(seed)
    infomax = mi.Infomax(mi.Cosine(0.2), mi.InfoNCE())

    def loss():
        rows = split.train[torch.randperm(len(split.train))[:256]]
        return infomax(methods.same_label(encoder(images[rows]), labels[rows]))

    fit(encoder, loss, steps, 2e-3)
    units = normalize(encoder(images).detach())
    means = normalize(torch.zeros(10, 32).index_add(0, labels[split.train], units[split.train]))
    cosines = (means @ means.T)[~torch.eye(10, dtype=torch.bool)]
    return cosines.mean(), cosines.std(), probe(units, labels.numpy(), split).test


def geometry(options):
    def table(measure, values):
        for value in values:
            a, b, accuracy = np.mean([measure(value, seed) for seed in range(options.seeds)], 0)
            row(value or "untrained", f"{a:.3f}", f"{b:.3f}", f"{accuracy:.1f}")

    header("NT-Xent's temperature", "Alignment", "Uniformity", "Accuracy")
    table(nt_xent, [None, 0.05, 0.1, 0.2, 0.5, 1])
    header("Supervised steps", "Mean cosine of class means", "Its deviation", "Accuracy")
    table(supervised, [0, 10, 100, 1000])
    raw = [probe(x, y.numpy(), split) for x, y, split, _ in map(digits, range(options.seeds))]
    print("Raw pixels:", summary(raw))


class Windows(nn.Module):
    """Convolutions of width 1, 3 and 5 over one sentence's tokens, side by side."""

    def __init__(self, inputs, width=128):
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv1d(inputs, width, k, padding="same") for k in (1, 3, 5))

    def forward(self, batch):
        """The patches, and the sentence of each."""
        # Two empty places keep the widest window within its sentence.
        spaced = torch.cat([nn.functional.pad(one, (0, 0, 0, 2)) for one in batch]).T
        patches = torch.cat([layer(spaced) for layer in self.layers]).relu().T
        owners = torch.tensor([n for n, one in enumerate(batch) for n in [n] * len(one) + [-1] * 2])
        return patches[owners >= 0], owners[owners >= 0]


@torch.no_grad()
def token_states(texts):
    from transformers import AutoModel, AutoTokenizer

    tokenizer, bert, states = (
        AutoTokenizer.from_pretrained(BERT),
        AutoModel.from_pretrained(BERT),
        {},
    )
    order = np.argsort([len(tokens) for tokens in tokenizer(texts)["input_ids"]])
    for rows in np.array_split(order, len(texts) // 64):
        batch = tokenizer([texts[at] for at in rows], padding=True, return_tensors="pt")
        with torch.autocast("cpu"):
            hidden = bert(**batch).last_hidden_state.float()
        states |= {
            at: h[mask.bool()]
            for at, h, mask in zip(rows, hidden, batch["attention_mask"], strict=True)
        }
    return [states[at] for at in range(len(texts))]


def info_sentence(states, labels, split, seed, steps=300, rate=3e-4):
    """BERT stays frozen, and the convolutions learn."""
    torch.manual_seed(seed)
    windows, infomax = Windows(states[0].shape[1]), mi.Infomax(mi.Dot(), mi.JensenShannon())

    @torch.no_grad()
    def score():
        batches = (windows(states[at : at + 256]) for at in range(0, len(states), 256))
        return probe(
            torch.cat([methods.parts_and_wholes(*b).anchors for b in batches]), labels, split
        )

    def loss():
        patches, owners = windows(
            [states[at] for at in split.train[torch.randperm(len(split.train))[:32]]]
        )
        return infomax(methods.parts_and_wholes(patches - patches.mean(0), owners))

    untrained = score()
    fit(windows, loss, steps, rate)
    return probe(torch.stack([one.mean(0) for one in states]), labels, split), untrained, score()


def sentence_table(options):
    header("Data", "Mean of BERT's tokens", "Untrained windows", "Info-Sentence-BERT")
    for name in ("TREC", "MR"):
        states = token_states(sentences(name, 0)[0])
        runs = [info_sentence(states, *sentences(name, s)[1:], s) for s in range(options.seeds)]
        row(name, *(summary(column, options.part) for column in zip(*runs, strict=True)))


if __name__ == "__main__":
    tables = {"geometry": geometry, "sentences": sentence_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--part", choices=["validation", "test"], default="test")
    options = parser.parse_args()
    tables[options.table](options)
