kind: sample
sites: {grid: [200]}
process:
  kernel: {family: matern, nu: 1.5, lengthscale: 0.2}
sweep:
  process.alpha: [0.5, 5, 50]
seed: 1
