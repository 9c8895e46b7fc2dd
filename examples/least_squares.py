"""Alternating least squares, on edges from users to items that weigh their ratings. Each side in turn fits the other.

Zhou, Wilkinson, Schreiber and Pan, "Large-scale parallel collaborative filtering for the Netflix prize", 2008.
"""

from dataclasses import dataclass

import numpy as np

import bsp

FACTORS = 4


def solved(system):
    """Gauss-Jordan elimination. The last column is the right-hand side."""
    for pivot in range(FACTORS):
        system[pivot] /= system[pivot, pivot]
        for row in range(FACTORS):
            if row != pivot:
                system[row] -= system[row, pivot] * system[pivot]
    return system[:, FACTORS]


@dataclass(frozen=True)
class LeastSquares(bsp.VertexProgram):
    sweeps: int = 10
    penalty: float = 0.05

    state = bsp.State(factors=np.zeros(FACTORS))

    def start(self, v):
        for factor in range(FACTORS):
            v.state.factors[factor] = v.random(0, factor)

    def fit_users(self, v):
        self.fit(v, v.out_neighbors, v.out_weights)

    def fit_items(self, v):
        self.fit(v, v.in_neighbors, v.in_weights)

    def fit(self, v, others, ratings):
        if len(others):
            system = np.eye(FACTORS, FACTORS + 1) * self.penalty * len(others)
            for edge, other in enumerate(others):
                theirs = v.read(other).state.factors
                for row in range(FACTORS):
                    for column in range(FACTORS):
                        system[row, column] += theirs[row] * theirs[column]
                    system[row, FACTORS] += theirs[row] * ratings[edge]
            v.state.factors = solved(system)

    def plan(self, m):
        yield self.start
        for _ in range(self.sweeps):
            yield self.fit_users
            yield self.fit_items


if __name__ == "__main__":
    with bsp.read([("u1", "film", 5), ("u1", "play", 1), ("u2", "film", 4), ("u3", "play", 2)]) as graph:
        factors = graph.run(LeastSquares()).to_dict()
    print(f"u1 would give the film {np.dot(factors['u1'], factors['film']):.0f}")
