kind: sample
sites: {grid: [96, 96]}
process:
  alpha: 3
  kernel: {family: matern, nu: 1.5, lengthscale: 0.2}
seed: 3
