"""Training and inference on generated graphs, each side from the same PyG `Data`."""

from functools import cache, partial

import safetensors.torch
import torch
from torch import nn
from torch.nn.functional import dropout
from torch_geometric.nn import GIN, DeepGraphInfomax, GCNConv, SAGEConv, Sequential
from torch_geometric.utils import add_random_edge, k_hop_subgraph

import dgi
from common import as_data
from dgi.graph.device import Sampler
from dgi.storage.atomic import atomic_write

NODES, FEATURES, DIM, STEPS = 4000, 100, 256, 5


@cache
def data(scale):
    return as_data(dgi.datasets.planted_graph(NODES * scale, 6 * NODES * scale, FEATURES, 7).graph)


def layers(kind, depth, **options):
    pairs = [
        [(kind(DIM if at else FEATURES, DIM, **options), "x, e -> x"), nn.PReLU()]
        for at in range(depth)
    ]
    return Sequential("x, e", [layer for pair in pairs for layer in pair])


# PyG's nearest model to each of ours, with its number of layers.
ENCODERS = {
    "gcn": (1, partial(layers, GCNConv, 1)),
    "mean-pool": (1, partial(layers, SAGEConv, 1, root_weight=False)),
    "skip": (2, partial(layers, SAGEConv, 2, root_weight=False)),
    "dense-skip": (2, partial(layers, SAGEConv, 2, root_weight=False)),
    "sage": (2, partial(layers, SAGEConv, 2)),
    "gin": (2, partial(GIN, FEATURES, DIM // 2, 2, DIM, norm="batch", jk="cat")),
}
CORRUPTIONS = {
    "shuffle": lambda x, edges: (x[torch.randperm(len(x))], edges),
    "dropout": lambda x, edges: (dropout(x), edges),
    "flips": lambda x, edges: (x, add_random_edge(edges, 1.0, True, len(x))[0]),
}


def descend(model, loss, steps=STEPS):
    optimiser = torch.optim.Adam(model.parameters())
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


def pyg_fit(x, edges, encoder="gcn", corruption="shuffle", steps=STEPS, kept=None):
    class Kept(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = ENCODERS[encoder][1]()

        def forward(self, x, edges):
            return self.inner(x, edges)[:kept]

    model = DeepGraphInfomax(
        DIM, Kept(), lambda z, *_: z.mean(0).sigmoid(), CORRUPTIONS[corruption]
    )
    descend(model, lambda: model.loss(*model(x, edges)), steps)
    return model


def ours(encoder="gcn", **settings):
    depth = ENCODERS[encoder][0]
    return dgi.DGI(
        "transductive",
        **{"dim": DIM, "steps": STEPS, "encoder": encoder, "layers": depth} | settings,
    )


def fit(scale, **settings):
    """PyG has one readout, critic and bound, so ours all meet those."""
    alike = (settings.get("encoder", "gcn"), settings.get("corruption", "shuffle"))
    return lambda: ours(**settings).fit(data(scale)), pyg_peer(scale, *alike)


@cache
def pyg_peer(scale, *parts):
    """The same call for several rows is timed once."""
    return partial(pyg_fit, data(scale).x, data(scale).edge_index, *parts)


def graphssl_fit(scale):
    from graphssl.models import DGI

    def theirs():
        encoder = {
            "name": "gcn",
            "hidden_dim": DIM,
            "num_layers": 1,
            "norm_type": "none",
            "pool": False,
        }
        descend(
            model := DGI({"encoder": encoder}, FEATURES), partial(model.compute_loss, data(scale))
        )

    return fit(scale)[0], theirs


def default_fit(scale):
    """A whole fit of ours meets a tenth of the 300 steps of PyG's example."""
    graph = data(scale)
    return lambda: dgi.DGI(dim=DIM).fit(graph), partial(
        pyg_fit, graph.x, graph.edge_index, steps=30
    )


def sampled_fit(scale):
    """PyG's sampler needs add-ons, so it gets one sample for free."""
    graph = data(scale)
    sampler = Sampler(dgi.as_graph(graph).edges, torch.device("cpu"))
    seeds = torch.arange(256)
    near = sampler.neighbours(seeds, 10).long()
    far = sampler.neighbours(second := near.unique(), 25).long()
    ends = [
        torch.cat([near.flatten(), far.flatten()]),
        torch.cat([seeds.repeat_interleave(10), second.repeat_interleave(25)]),
    ]
    nodes, edges = torch.stack(ends).unique(return_inverse=True)
    theirs = partial(pyg_fit, graph.x[nodes], edges, "sage", steps=20, kept=256)
    return lambda: ours("sage", batch_size=256, steps=20).fit(graph), theirs


def transform(encoder, scale):
    graph, peer = data(scale), ENCODERS["sage" if encoder == "auto" else encoder][1]().eval()
    model = (dgi.DGI(dim=DIM, steps=1) if encoder == "auto" else ours(encoder, steps=1)).fit(graph)
    return partial(model.transform, graph), torch.no_grad()(lambda: peer(graph.x, graph.edge_index))


def only(scale):
    graph, peer, wanted = data(scale), ENCODERS["sage"][1](), [*range(0, 2000, 100)]
    model = ours("sage", steps=1).fit(own := dgi.as_graph(graph))

    @torch.no_grad()
    def theirs():
        nodes, edges, places, _ = k_hop_subgraph(wanted, 2, graph.edge_index, relabel_nodes=True)
        return peer(graph.x[nodes], edges)[places]

    return partial(model.embed, own, wanted), theirs


def save_and_load(scale):
    graph = dgi.datasets.planted_graph(100, 300, 2000 * scale).graph
    model = dgi.DGI("transductive", steps=1).fit(graph)

    def theirs():
        with atomic_write("peer") as file:  # on disk, as ours is
            file.write(safetensors.torch.save(model.model_.state_dict()))
        DeepGraphInfomax(512, GCNConv(2000 * scale, 512), None, None)
        return {name: one.clone() for name, one in safetensors.torch.load_file("peer").items()}

    return lambda: (model.save("model"), dgi.load("model")), theirs


PATHS = {
    **{f"Fit, encoder `{name}`": ("PyG", partial(fit, encoder=name)) for name in ENCODERS},
    "Fit, encoder `gcn`, again": ("graphssl", graphssl_fit),
    **{
        f"Fit, {kind} `{name}`": ("PyG", partial(fit, **{kind: name}))
        for kind, name in [
            ("corruption", "dropout"),
            ("corruption", "flips"),
            ("readout", "attention"),
            ("critic", "cosine"),
            ("critic", "separable"),
        ]
    },
    "The default fit": ("30 steps of PyG", default_fit),
    "Sampled fit": ("PyG, with no sampling", sampled_fit),
    **{f"Transform, `{name}`": ("PyG", partial(transform, name)) for name in ENCODERS},
    "Transform, `auto`": ("Two layers of PyG's SAGE", partial(transform, "auto")),
    "`--only`, 20 nodes": ("PyG's `k_hop_subgraph`", only),
    "Save and load": ("safetensors, PyG", save_and_load),
}
