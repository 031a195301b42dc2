problems: ["linear-regression:d=3,rows=40"]
solvers: [sgd, slgh, {name: ours, solver: "powerhp:rate=0.1", tune: false}, {solver: zovh}]
evaluations: 12
trials: 2
