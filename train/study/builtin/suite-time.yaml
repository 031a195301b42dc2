# The suite's networks at equal time in place of equal passes. Run it with --workers 1 on an idle machine.
title: Auto against AdamW, both untuned, at equal time
focus: auto
problems:
  - {name: "digits, log-loss", problem: "digits:metric=log-loss", seconds: 0.2}
  - {name: "digits, CNN", problem: digits, model: "cnn:filters=8", seconds: 0.05}
  - {name: "digits, dropout, log-loss", problem: "digits:metric=log-loss", model: "mlp:widths=48x48,dropout=0.2", seconds: 0.05}
  - {name: "logistic regression, log-loss", problem: "logistic-regression:metric=log-loss", seconds: 0.015}
  - {name: deep narrow MLP, problem: deep-mlp, seconds: 0.3}
  - {name: Fashion-MNIST CNN, problem: "fashion-mnist:validation=2000,test=2000", model: "cnn:filters=8x16,widths=32", seconds: 0.7, optional: true}
  - {name: "heart, log-loss", data: heart_scale, settings: metric=log-loss, seconds: 0.03, optional: true}
  - {name: "penguins' sex, log-loss", data: penguins.csv, target: sex, settings: metric=log-loss, seconds: 0.03, optional: true}
  - {name: abalone, data: abalone.csv, task: regression, seconds: 0.06, optional: true}
  - {name: transformer, problem: characters, seconds: 3}
  - {name: LSTM, problem: "characters:network=lstm", seconds: 1.5}
  - {name: "transformer, fine-tuned", problem: "characters:pretrain=2000", seconds: 0.7}
  - {name: "LSTM, fine-tuned", problem: "characters:network=lstm,pretrain=2000", seconds: 0.4}
solvers: [auto, adamw]
trials: 8
seed: 9103
