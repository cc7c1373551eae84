"""A shop that orders three products, and the rule that a shopkeeper might use instead.

Each morning yesterday's order arrives and a new one is placed. A delivery has a fixed cost, stock
costs to hold, and a sale that finds the shelf empty is lost. Demand rises at weekends, and triples
for a product on promotion, which is known three days ahead.
"""

import itertools

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

DEMAND = np.array([4.0, 7.0, 10.0])  # Units on an ordinary day.
MARGIN = np.array([5.0, 3.0, 2.0])
WEEK = np.array([0.7, 0.7, 0.8, 0.9, 1.3, 1.8, 0.8])
SHELF, CASE, MOST_CASES = 80, 10, 6
HOLDING, DELIVERY, PROMOTION_CHANCE, DAYS = 0.2, 40.0, 0.1, 91


class StockControl(gymnasium.Env):
    observation_space = Dict(
        stock=Box(0, SHELF, (3,)), weekday=Discrete(7), promotions=MultiBinary((3, 3))
    )
    action_space = MultiDiscrete([MOST_CASES + 1] * 3)  # Cases of each product to order.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.weekday = 0, int(self.np_random.integers(7))
        self.stock = self.np_random.integers(10, 40, 3)
        self.promotions = np.zeros((3, 3), np.int8)  # Days from today × products.
        return self._observe()

    def step(self, action):
        ordered = CASE * np.asarray(action)
        if (self.stock + ordered > SHELF).any():
            raise ValueError("the order would not fit on the shelves")
        wanted = self.np_random.poisson(forecast(self.weekday, self.promotions, 1))
        sold = np.minimum(wanted, self.stock)
        profit = MARGIN @ sold - HOLDING * (self.stock - sold).sum() - DELIVERY * ordered.any()

        self.stock = self.stock - sold + ordered
        self.day, self.weekday = self.day + 1, (self.weekday + 1) % 7
        announced = self.np_random.random(3) < PROMOTION_CHANCE
        self.promotions = np.vstack([self.promotions[1:], announced], dtype=np.int8)
        observation, info = self._observe()
        # The shop would go on after the last day, so that end is a truncation.
        return observation, float(profit), False, self.day >= DAYS, info

    def _observe(self):
        stock = self.stock.astype(np.float32)
        fits = stock[:, None] + CASE * np.arange(MOST_CASES + 1) <= SHELF
        observation = {"stock": stock, "weekday": self.weekday, "promotions": self.promotions}
        return observation, {"action_mask": fits}


def forecast(weekday, promotions, days):
    """The expected demand for each product over the next `days`, today included."""
    boosts = np.vstack([1 + 2 * promotions, np.ones((days, 3))])[:days]
    return DEMAND * (WEEK[(weekday + np.arange(days)) % 7] @ boosts)


def rule(observation, trigger=20, cover=5):
    """When two days' demand would cost too many sales, stock every product for `cover` days."""
    stock, calendar = observation["stock"], (observation["weekday"], observation["promotions"])
    if MARGIN @ np.maximum(forecast(*calendar, 2) - stock, 0) <= trigger:
        return np.zeros(3, int)
    cases = np.round((forecast(*calendar, 1 + cover) - stock) / CASE)
    return np.clip(cases, 0, np.minimum(MOST_CASES, (SHELF - stock) // CASE)).astype(int)


def profits(choose, seeds):
    """Each seed's profit for the season, where `choose(observation, mask)` gives the order."""
    env, totals = StockControl(), []
    for seed in seeds:
        (observation, info), total, is_over = env.reset(seed=seed), 0.0, False
        while not is_over:
            observation, profit, _, is_over, info = env.step(
                choose(observation, info["action_mask"])
            )
            total += profit
        totals.append(total)
    return np.array(totals)


if __name__ == "__main__":  # How the rule's two numbers were chosen.
    for numbers in itertools.product([5, 10, 20, 30, 40], [3, 4, 5, 6, 7]):
        profit = profits(lambda seen, _, numbers=numbers: rule(seen, *numbers), range(1000, 1100))
        print(*numbers, round(profit.mean()))
