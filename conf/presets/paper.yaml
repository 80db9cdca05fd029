# JARUA, with its parts balanced. `jarua.balance: false` gives it as published.
training: {loss: margin, max_epochs: 2000, check_every: 50, patience: 2, warm_start: false}
bootstrap: {method: mutual, max_rounds: 10}
clustering: true
