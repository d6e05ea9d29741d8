kind: truncation
sites: {grid: [64]}
process:
  alpha: 5
  kernel: {family: matern, nu: 1.5, lengthscale: 0.2}
levels: [5, 10, 15, 20, 25, 30]
thresholds: [0.05, 0.1, 0.2]
seed: 1
