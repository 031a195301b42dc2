# Is Prog-PowerHP, untuned, as good as the best tuned baseline?
# The problems marked "set aside" played no part in choosing its defaults.
title: Untuned Prog-PowerHP against tuned baselines
focus: powerhp
problems:
  - name: phase retrieval
    problem: phase-retrieval:d=200
    evaluations: 60000
    search: &phase {clipped sgd: {rate: [5e-4, 5e-2], clip: [30, 3000]}}
  - name: phase retrieval, m = 200
    problem: phase-retrieval:d=100,m=200
    evaluations: 60000
    search: *phase
  - name: phase retrieval, units × 100
    problem: phase-retrieval:d=150,units=100
    evaluations: 60000
    search: {clipped sgd: {rate: [5e-8, 5e-6], clip: [3e7, 3e9]}}
  - name: noisy phase retrieval (set aside)
    problem: phase-retrieval:d=150,noise=0.05
    evaluations: 60000
    search: *phase
  - {name: teacher-student, problem: "teacher-student:n=20,k=20", evaluations: 35000}
  - {name: matrix completion (set aside), problem: matrix-completion, evaluations: 20000}
  - digits
  - {name: "digits, 20% wrong labels (set aside)", problem: "digits:label-noise=0.2"}
  - {name: "digits, 40% wrong labels", problem: "digits:label-noise=0.4"}
  - {name: outlier regression, problem: outlier-regression}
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
  - name: clipped sgd
    solver: sgd:decay=cosine,warm-up=0
    search: {rate: [0.03, 3], clip: [0.03, 3]}
evaluations: 10000
trials: 20
seed: 7001
tune: {candidates: 16, trials: 2}
