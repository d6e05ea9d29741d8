"""How fast the posterior closes in on a known truth, as the sample size grows."""
