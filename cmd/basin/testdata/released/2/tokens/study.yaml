problems: [{model: model, data: rows.csv, prompt: "<s>Rate:{text}\t", settings: "rank=2,batch=4,max-length=20"}]
solvers: [sgd]
steps: 2
trials: 2
