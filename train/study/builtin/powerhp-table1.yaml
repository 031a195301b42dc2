# Table 1 of Progressive Power Homotopy (arXiv 2601.15915).
title: "Prog-PowerHP, Table 1: phase retrieval"
problems:
  - phase-retrieval:d=100
  - phase-retrieval:d=150
  - phase-retrieval:d=200
solvers:
  - {solver: powerhp, tune: false}
  - powerhp-paper
  - sgd
  - momentum
  - adam # its space holds decoupled weight decay, and so AdamW
  - sam
  - slgh
steps: 60000
trials: 48
seed: 2601
tune: {candidates: 4, repeats: 12}
