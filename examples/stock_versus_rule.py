"""Play an exported policy and the shopkeeper's rule on the same seasons. Needs no JAX."""

import sys

import numpy as np
import onnxruntime
from stock_control import profits, rule

session = onnxruntime.InferenceSession(sys.argv[1])


def policy(observation, mask):
    inputs = {
        "observation.stock": observation["stock"][None],
        "observation.prices": observation["prices"][None],
        "observation.weekday": np.int64([observation["weekday"]]),
        "observation.promotions": np.float32([observation["promotions"]]),
        "action_mask": mask.reshape(1, -1),
    }
    return session.run(["action"], inputs)[0][0]


seasons = range(300)  # The rule was tuned on others.
ours, theirs = profits(policy, seasons), profits(lambda seen, _: rule(seen), seasons)
margin = 1.96 * np.std(ours - theirs, ddof=1) / np.sqrt(len(seasons))
print(f"policy {ours.mean():.0f}, rule {theirs.mean():.0f}")
print(f"gain {np.mean(ours - theirs):.0f} ± {margin:.0f}")
