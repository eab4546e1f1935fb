"""The mean, covariance and whitening of a scene."""
