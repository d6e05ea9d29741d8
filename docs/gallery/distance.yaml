kind: wasserstein
sites: {grid: [64]}
first:
  alpha: 2
  kernel: {family: matern, nu: 1.5, lengthscale: 0.2}
second:
  kernel: {family: matern, nu: 1.5}
norm: l2
p: 2
r: 2
sweep:
  second.kernel.lengthscale: [0.05, 0.07, 0.1, 0.14, 0.2, 0.28, 0.4, 0.57, 0.8]
  second.alpha: [2, 5]
rtol: 0.02
seed: 1
