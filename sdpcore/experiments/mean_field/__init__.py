"""The mean of a random measure, which is a Gaussian field scaled by the root of the weights' energy."""
