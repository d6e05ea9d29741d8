kind: mean_field
sites: {grid: [64]}
process:
  kernel: {family: matern, nu: 1.5, lengthscale: 0.2}
outputs: [mean_norm, variance_ratio, kurtosis]
sweep:
  process.alpha: [0.1, 0.3, 1, 3, 10, 30]
samples: 20000
seed: 1
