# Table 2 of Progressive Power Homotopy (arXiv 2601.15915).
title: "Prog-PowerHP, Table 2: teacher and student"
problems:
  - teacher-student:n=18,k=19
  - teacher-student:n=19,k=20
  - teacher-student:n=19,k=19
  - teacher-student:n=20,k=20
solvers:
  - {solver: powerhp, tune: false}
  - powerhp-paper
  - sgd
  - momentum
  - adam # its space holds decoupled weight decay, and so AdamW
  - sam
  - slgh
steps: 35000
trials: 48
seed: 2601
tune: {candidates: 8, repeats: 12}
