# The four functions of ZoVH (arXiv 2605.30960), at its radius of 0.1; only the rate is tuned.
# The last three solvers are its ablation: without reuse of queries, without the averaged baseline, and without both.
title: ZoVH on four functions, with its ablation
problems:
  - quadratic:d=10000
  - levy:d=10000
  - rosenbrock:d=10000
  - ackley:d=10000
solvers:
  - {name: ZoVH, solver: "zovh:literal=true,radius=0.1"}
  - {name: ZoAR, solver: "zoar:literal=true,radius=0.1"}
  - {name: ZOO, solver: "zoo:raw=true,radius=0.1"}
  - {name: HiZOO, solver: "hizoo:raw=true,radius=0.1"}
  - {name: "ZoVH, no reuse", solver: "zovh:literal=true,radius=0.1,history=1"}
  - {name: "ZoVH, anchor", solver: "zovh:literal=true,radius=0.1,baseline=anchor"}
  - {name: "ZoVH, neither", solver: "zovh:literal=true,radius=0.1,baseline=anchor,history=1"}
steps: 20000
reach: ZOO
trials: 10
seed: 2605
tune: {candidates: 8, repeats: 1}
