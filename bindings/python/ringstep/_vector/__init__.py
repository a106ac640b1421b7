"""The classes that step a pool, in Gymnasium's and Stable-Baselines3's terms."""
