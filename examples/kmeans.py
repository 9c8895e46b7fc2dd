"""A peer program without a graph: k-means. Each peer holds its own points, and only sums cross the barrier."""

import numpy as np

import bsp

TRUE_CENTRES = np.array([[0.0, 0.0], [6.0, 0.0], [0.0, 6.0]])


def sample_points(peer_index, count=30_000):
    random = np.random.default_rng(peer_index)
    return random.choice(TRUE_CENTRES, count) + random.normal(size=(count, 2))


async def kmeans(peer, load_points, centres):
    points = load_points(peer.index)
    while True:
        nearest = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        members = nearest == np.arange(len(centres))[:, None]
        for other in range(peer.count):
            peer.send(other, (members @ points, members.sum(axis=1, keepdims=True)))
        sums, counts = map(sum, zip(*await peer.sync(), strict=True))
        previous, centres = centres, np.where(counts, sums / np.maximum(counts, 1), centres)
        if np.array_equal(centres, previous):
            return centres


if __name__ == "__main__":
    guess = np.array([[-1.0, -1.0], [2.0, 0.0], [0.0, 2.0]])
    print(bsp.run_peers(kmeans, sample_points, guess)[0].round().astype(int).tolist())
