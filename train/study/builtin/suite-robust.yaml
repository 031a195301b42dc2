# Does PowerHP with robust=true, untuned, resist spoilt data as well as Adam on a tuned robust loss?
title: PowerHP's robust form, untuned, on outliers and wrong labels
focus: robust powerhp
problems:
  - {name: "digits, 40% wrong labels", problem: "digits:label-noise=0.4"}
  # Outliers swamp the validation loss, so the choice of iterate matters.
  - name: outlier regression
    problem: outlier-regression
    search: &outliers {robust adam: {loss: {choices: [huber, cauchy]}, loss-scale: [0.1, 3]}}
  - {name: "outlier regression, last iterate", problem: "outlier-regression:iterate=last", search: *outliers}
solvers:
  - {name: robust powerhp, solver: "powerhp:robust=true", tune: false}
  - {solver: powerhp, tune: false}
  - {solver: adamw, tune: false}
  - name: robust adam
    solver: adam:decay=cosine,warm-up=0,normalize=false,relative-clip=0
    search: {loss: {choices: [gce, label-smoothing]}, loss-scale: [0.1, 0.9]}
evaluations: 10000
trials: 48
seed: 8101
tune: {candidates: 16, repeats: 8}
