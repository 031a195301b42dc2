"""Writes zodiag_trace.json: where zodiag.py gets to on Rosenbrock's function, and the normals it was given."""
import itertools
import json
import types

import numpy as np
from scipy.optimize import rosen

import zodiag

STEPS, start = 190, np.linspace(-1, 1.5, 12)
normals = np.random.default_rng(0).standard_normal((STEPS, zodiag.PAIRS, len(start))).round(1)
given = iter(normals.copy())
np.random.default_rng = lambda seed: types.SimpleNamespace(standard_normal=lambda shape: next(given))
*_, end = itertools.islice(zodiag.iterates(rosen, start), STEPS)
with open("zodiag_trace.json", "w") as out:
    json.dump(dict(start=start.tolist(), normals=normals.tolist(), end=end.tolist()), out, separators=(",", ":"))
