# The suite's language models. A run costs far more here, so the few candidates go to what matters most:
# the rate and the weight decay of the two strongest baselines, with a warm-up, clipping and a linear decay.
title: basin's variant of Prog-PowerHP, untuned, on language models
focus: powerhp
problems:
  - {name: transformer, problem: characters}
  - {name: LSTM, problem: "characters:network=lstm", evaluations: 2000}
  - name: transformer, fine-tuned
    problem: characters:pretrain=2000
    search: {tuned adamw: {rate: [0.002, 0.02]}, muon: {rate: [0.002, 0.02]}}
  - {name: "LSTM, fine-tuned", problem: "characters:network=lstm,pretrain=2000"}
solvers:
  - {solver: powerhp, tune: false}
  - {solver: adamw, tune: false}
  - name: tuned adamw
    solver: adamw:decay=linear,warm-up=0.05,relative-clip=1,normalize=false,beta2=0.99
    search: &wide {rate: [0.004, 0.06], weight-decay: [0.01, 0.5]}
  - name: muon
    solver: muon:decay=linear,warm-up=0.05,relative-clip=1,hidden-only=false
    search: *wide
trials: 16
seed: 8102
tune: {candidates: 6, repeats: 4}
