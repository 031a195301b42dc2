# Which half of Prog-PowerHP does the work? Clipping is here because it also mutes samples with large losses.
title: Prog-PowerHP without its power, its smoothing, or both
problems:
  - phase-retrieval:d=150
  - phase-retrieval:d=200
  - teacher-student:n=20,k=20
solvers:
  - {solver: powerhp, tune: false}
  - {name: no power, solver: "powerhp:power=0", tune: false}
  - {name: no smoothing, solver: "powerhp:radius=0", tune: false}
  - {name: neither, solver: "powerhp:power=0,radius=0", tune: false}
  - name: clipped sgd
    solver: sgd:decay=cosine,warm-up=0
    search: {rate: [0.001, 0.3], clip: [3, 1000]}
trials: 100
seed: 2601
tune: {candidates: 16, trials: 3}
