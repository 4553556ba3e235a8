"""Loads the modules and kernels once, so that a driver forked from here starts at once."""

import numpy as np

from mcflow import Sweep
from mcflow.runner.plan import Plan
from mcflow.sweep.simulate import simulate
from tests.store.kills import STAGES

sweep = Sweep.load(STAGES[-1])
done = np.zeros(sweep.shape, int)
for task in Plan(sweep, done, done + 16).lanes():
    simulate(sweep, "main", task.work)
