# Table 1 of Progressive Power Homotopy (arXiv 2601.15915).
# Clipped SGD is not in the paper. Like the power, clipping keeps large losses from ruling a step.
title: "Prog-PowerHP, Table 1: phase retrieval"
problems:
  - phase-retrieval:d=100
  - phase-retrieval:d=150
  - phase-retrieval:d=200
solvers:
  - {solver: powerhp, tune: false}
  - sgd
  - momentum
  - adam
  - adamw
  - sam
  - slgh
  - name: clipped sgd
    solver: sgd:decay=cosine,warm-up=0
    search: {rate: [5e-4, 5e-2], clip: [30, 3000]}
  - name: paper's form   # the paper gives no settings; these were chosen on this problem, on other seeds
    solver: powerhp:raw=true,rate=1e-3,final-rate=1.5e-4,radius=0.6,final-radius=6e-4,power=2.5e-4,final-power=1e-3
    tune: false
steps: 60000
trials: 100
seed: 2601
tune: {candidates: 16, trials: 3}
