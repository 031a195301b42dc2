# Which half of Prog-PowerHP does the work, in basin's variant and in the paper's form? Nothing is retuned.
title: Prog-PowerHP without its power, its smoothing, or both
problems:
  - phase-retrieval:d=200
  - teacher-student:n=20,k=20
solvers:
  - powerhp
  - {name: no power, solver: "powerhp:power=0"}
  - {name: no smoothing, solver: "powerhp:radius=0"}
  - {name: neither, solver: "powerhp:power=0,radius=0"}
  - {name: paper, solver: powerhp-paper}
  - {name: "paper, fixed power", solver: "powerhp-paper:power=fixed"}
  - {name: "paper, no power", solver: "powerhp-paper:power=off"}
  - {name: "paper, no smoothing", solver: "powerhp-paper:sigma0=0,b=0"}
trials: 30
seed: 2601
