kind: truncation
sites: {grid: [64]}
process:
  kernel: {family: matern, nu: 1.5, lengthscale: 0.2}
thresholds: [0.05]
risk: 0.01
sweep:
  process.alpha: [1, 2, 5, 10, 15, 20, 30, 40, 50]
seed: 1
