"""The posterior of a spatial Dirichlet process mixture, by Markov chain Monte Carlo."""
