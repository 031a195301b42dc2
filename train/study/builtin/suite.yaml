# Is basin's variant of Prog-PowerHP, untuned, as good as the best tuned baseline?
# powerhp-table1 and powerhp-table2 ask the same of the paper's problems.
# The problems marked "set aside" played no part in choosing its defaults.
title: basin's variant of Prog-PowerHP, untuned, against tuned baselines
focus: powerhp
problems:
  - name: phase retrieval, m = 200
    problem: phase-retrieval:d=100,m=200
    evaluations: 60000
    search: &squared {robust adam: {loss: &bent {choices: [huber, cauchy]}, loss-scale: [0.1, 30]}}
  - name: phase retrieval, units × 100
    problem: phase-retrieval:d=150,units=100
    evaluations: 60000
    search: {robust adam: {loss: *bent, loss-scale: [1e3, 3e5]}}
  - {name: noisy phase retrieval (set aside), problem: "phase-retrieval:d=150,noise=0.05", evaluations: 60000, search: *squared}
  - {name: matrix completion (set aside), problem: matrix-completion, evaluations: 20000, search: *squared}
  - digits
  - {name: "digits, 20% wrong labels (set aside)", problem: "digits:label-noise=0.2"}
  - {name: "digits, 40% wrong labels", problem: "digits:label-noise=0.4"}
  # Outliers swamp the validation loss, so the choice of iterate matters.
  - name: outlier regression
    problem: outlier-regression
    search: &outliers {robust adam: {loss: *bent, loss-scale: [0.1, 3]}}
  - {name: "outlier regression, last iterate", problem: "outlier-regression:iterate=last", search: *outliers}
  - {name: deep narrow MLP, problem: deep-mlp}
  - name: Fashion-MNIST CNN (set aside)
    problem: fashion-mnist:validation=2000,test=2000
    model: cnn:filters=8x16,widths=32
    evaluations: 300
    optional: true
solvers:
  - {solver: powerhp, tune: false}
  - sgd
  - adam
  - sam
  - name: robust adam
    solver: adam:decay=cosine,warm-up=0,normalize=false,relative-clip=0
    search: {loss: {choices: [gce, label-smoothing]}, loss-scale: [0.1, 0.9]}
evaluations: 10000
trials: 24
seed: 7001
tune: {candidates: 16, repeats: 8}
