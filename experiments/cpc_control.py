"""CPC as an auxiliary loss in an agent's own loop, on a cart-pole whose velocities are hidden."""

import argparse

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

from common import header, row
from dgi import methods, mi

WORLDS, ROLLOUT, LONGEST, DISCOUNT = 32, 24, 200, 0.97


class CartPoles:
    """The dynamics of Barto, Sutton and Anderson (1983). Only positions and the last push show."""

    def __init__(self):
        self.state, self.ages, self.lives = self.fresh(), torch.zeros(WORLDS), []
        self.push = torch.zeros(WORLDS)

    def fresh(self):
        return torch.rand(4, WORLDS) / 10 - 0.05

    def observe(self):
        return torch.stack([self.state[0], 10 * self.state[2], self.push], 1)

    def step(self, actions):
        (_, speed, angle, spin), self.push = self.state, 2.0 * actions - 1
        force = (10 * self.push + 0.05 * spin**2 * angle.sin()) / 1.1
        turn = (9.8 * angle.sin() - angle.cos() * force) / (2 / 3 - angle.cos() ** 2 / 22)
        self.state += 0.02 * torch.stack([speed, force - turn * angle.cos() / 22, spin, turn])
        self.ages += 1
        fallen = (self.state[0].abs() > 2.4) | (self.state[2].abs() > 0.21)
        ended = fallen | (self.ages == LONGEST)
        self.lives += self.ages[ended].tolist()
        self.state, self.ages = self.fresh().where(ended, self.state), self.ages * ~ended
        return fallen, ended


def lifetime(weight, updates, seed):
    """An actor-critic's mean steps in balance, over the last quarter of its training."""
    torch.manual_seed(seed)
    encoder, memory, head = nn.Linear(3, 32), nn.GRUCell(32, 64), nn.Linear(64, 3)
    futures, infomax = methods.Futures(64, 32, horizon=4), mi.Infomax(mi.Cosine(0.1), mi.InfoNCE())
    agent = nn.ModuleList([encoder, memory, head, futures])
    optimiser = torch.optim.Adam(agent.parameters(), 3e-3)
    worlds, context = CartPoles(), torch.zeros(WORLDS, 64)
    for update in range(updates):
        if update == updates * 3 // 4:
            worlds.lives.clear()
        steps, context = [], context.detach()
        for _ in range(ROLLOUT):
            context = memory(latent := encoder(worlds.observe()).tanh(), context)
            logits, value = head(context).split(2, 1)
            action = (policy := Categorical(logits=logits, validate_args=False)).sample()
            fallen, ended = worlds.step(action)
            steps.append((latent, context, policy.log_prob(action), value[:, 0], fallen))
            context = context * ~ended[:, None]
        latents, contexts, logs, values, falls = (
            torch.stack(s, 1) for s in zip(*steps, strict=True)
        )
        returns = [values[:, -1].detach()]
        for fallen in falls.T[:-1].flip(0):
            returns.insert(0, torch.where(fallen, -1, DISCOUNT * returns[0]))
        advantages = torch.stack(returns, 1) - values
        loss = advantages.square().mean() - (logs * advantages.detach()).mean()
        if weight:
            loss = loss + weight * infomax(futures(latents, contexts))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return np.mean(worlds.lives)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--updates", type=int, default=150)
    options = parser.parse_args()
    header("Weight of the CPC loss", f"Steps in balance, of {LONGEST}")
    for weight in (0, 0.001, 0.01):
        lives = [lifetime(weight, options.updates, seed) for seed in range(options.seeds)]
        row(weight, f"{np.mean(lives):.0f} ± {np.std(lives):.0f}")
