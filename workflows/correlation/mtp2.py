"""Table 5.1 of Roux (2018): how often |X| and the |correlations| are MTP2, for a uniform Gamma."""

import argparse

import numpy as np

from mcflow.conjecture.bounds import is_mtp2
from mcflow.statistics import correlation_matrix, omega


def percent(events):
    share = f"{events.mean():.2%}" if events.size else "-"
    return f"{share} ({events.sum()}/{events.size})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100_000)
    replicates = parser.parse_args().replicates
    rng = np.random.default_rng(1)
    print("d", "X", "X, no flips", "correlations", "given X", sep="\t")
    for d in (3, 4, 5):
        # The sample correlations of d + 2 independent rows are uniform: LKJ with eta = 1.
        gamma = correlation_matrix(rng.standard_normal((replicates, d + 2, d)))
        data, tests = is_mtp2(gamma), is_mtp2(omega(gamma))
        columns = data, is_mtp2(gamma, two_sided=False), tests, tests[data]
        print(d, *map(percent, columns), sep="\t")


if __name__ == "__main__":
    main()
