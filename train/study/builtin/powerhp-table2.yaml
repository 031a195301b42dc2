# Table 2 of Progressive Power Homotopy (arXiv 2601.15915).
title: "Prog-PowerHP, Table 2: teacher and student"
problems:
  - teacher-student:n=18,k=19
  - teacher-student:n=19,k=20
  - teacher-student:n=19,k=19
  - teacher-student:n=20,k=20
solvers:
  - {solver: powerhp, tune: false}
  - sgd
  - momentum
  - adam
  - adamw
  - sam
  - slgh
  - name: paper's form   # the paper gives no settings; these were chosen on this problem, on other seeds
    solver: powerhp:raw=true,rate=0.15,final-rate=0.0105,radius=0.1,final-radius=3e-4,power=0.3,final-power=0.9
    tune: false
steps: 35000
trials: 100
seed: 2601
tune: {candidates: 16, trials: 3}
