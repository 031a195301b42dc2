# The study "zovh" again, with the radius tuned along with the rate.
title: ZoVH on four functions, with the radius tuned too
problems:
  - quadratic:d=10000
  - levy:d=10000
  - rosenbrock:d=10000
  - ackley:d=10000
solvers:
  - {name: ZoVH, solver: "zovh:literal=true"}
  - {name: ZoAR, solver: "zoar:literal=true"}
  - {name: ZOO, solver: "zoo:raw=true"}
steps: 20000
reach: ZOO
trials: 10
seed: 2605
tune: {candidates: 12, repeats: 1}
