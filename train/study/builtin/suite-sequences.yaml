# The suite's language models. A run costs far more here, so the few candidates go to what matters most:
# the rate and the weight decay of the strongest baselines, with a warm-up, clipping and a linear decay.
title: Auto, untuned, on language models
focus: auto
problems:
  - {name: transformer, problem: characters}
  - {name: LSTM, problem: "characters:network=lstm", evaluations: 2000}
  - name: transformer, fine-tuned (set aside)
    problem: characters:pretrain=2000
    search: {tuned adamw: &gentle {rate: [0.002, 0.02]}, muon: *gentle, soap: *gentle}
  - {name: "LSTM, fine-tuned (set aside)", problem: "characters:network=lstm,pretrain=2000"}
solvers:
  - {solver: auto, tune: false}
  - {solver: powerhp, tune: false}
  - {solver: adamw, tune: false}
  - name: tuned adamw
    solver: adamw:decay=linear,warm-up=0.05,relative-clip=1,normalize=false,beta2=0.99
    search: &wide {rate: [0.004, 0.06], weight-decay: [0.01, 0.5]}
  - name: muon
    solver: muon:decay=linear,warm-up=0.05,relative-clip=1,hidden-only=false
    search: *wide
  - name: soap
    solver: soap:decay=linear,warm-up=0.05,relative-clip=1,hidden-only=false,beta2=0.99
    search: {rate: [0.003, 0.04], weight-decay: [0.01, 0.5]}
trials: 8
seed: 9102
tune: {candidates: 5, repeats: 4}
