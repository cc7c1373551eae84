"""A shop that orders three products, and the rule that a shopkeeper might use instead.

Each morning's order arrives that night. Wholesale prices change daily, each product's delivery has
a fee, stock costs to hold, and a sale that finds the shelf empty is lost. Demand rises at weekends,
and triples for a product on promotion, which is known three days ahead.
"""

import itertools

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

DEMAND = np.array([4.0, 7.0, 10.0])  # Units on an ordinary day.
WEEK = np.array([0.7, 0.7, 0.8, 0.9, 1.3, 1.8, 0.8])
SHELF, CASE, MOST_CASES, DAYS = 60, 10, 4, 91
RETAIL, CHEAPEST, DEAREST, FEE, HOLDING, PROMOTION_CHANCE = 6.0, 2.0, 5.0, 5.0, 0.15, 0.1


class StockControl(gymnasium.Env):
    observation_space = Dict(
        stock=Box(0, SHELF, (3,)),
        prices=Box(CHEAPEST, DEAREST, (3,)),
        weekday=Discrete(7),
        promotions=MultiBinary((3, 3)),  # Days from today × products.
    )
    action_space = MultiDiscrete([MOST_CASES + 1] * 3)  # Cases of each product to order.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.weekday = 0, int(self.np_random.integers(7))
        self.stock = self.np_random.integers(10, 30, 3)
        self.promotions = np.zeros((3, 3), np.int8)
        return self._new_day()

    def step(self, action):
        ordered = CASE * np.asarray(action)
        if (self.stock + ordered > SHELF).any():
            raise ValueError("the order would not fit on the shelves")
        usual = DEMAND * WEEK[self.weekday] * (1 + 2 * self.promotions[0])
        wanted = [self.np_random.poisson(mean) for mean in usual]  # Quicker than with an array.
        sold = np.minimum(wanted, self.stock)
        costs = self.prices * ordered + FEE * (ordered > 0) + HOLDING * (self.stock - sold)
        profit = float((RETAIL * sold - costs).sum())

        self.stock = self.stock - sold + ordered
        self.day, self.weekday = self.day + 1, (self.weekday + 1) % 7
        announced = self.np_random.random((1, 3)) < PROMOTION_CHANCE
        self.promotions = np.concatenate([self.promotions[1:], announced])
        observation, info = self._new_day()
        # The shop would go on after the last day, so that end is a truncation.
        return observation, profit, False, self.day >= DAYS, info

    def _new_day(self):
        self.prices = self.np_random.uniform(CHEAPEST, DEAREST, 3).astype(np.float32)
        observation = {
            "stock": self.stock.astype(np.float32),
            "prices": self.prices,
            "weekday": self.weekday,
            "promotions": self.promotions,
        }
        fits = self.stock[:, None] + CASE * np.arange(MOST_CASES + 1) <= SHELF
        return observation, {"action_mask": fits}


def rule(observation, cover=2, bargain=3.0, bargain_cover=6):
    """Order up to `cover` days of forecast demand, or `bargain_cover` at a `bargain` price."""
    boosts = np.vstack([1 + 2 * observation["promotions"], np.ones((7, 3))])
    forecast = (DEMAND * WEEK[(observation["weekday"] + np.arange(10)) % 7, None] * boosts).cumsum(
        0
    )
    levels = np.where(
        observation["prices"] < bargain, forecast[bargain_cover - 1], forecast[cover - 1]
    )
    most = np.minimum(MOST_CASES, (SHELF - observation["stock"]) // CASE)
    return np.round((levels - observation["stock"]) / CASE).clip(0, most).astype(int)


def profits(choose, seeds):
    """Each seed's profit for the season, where `choose(observation, mask)` gives the order."""
    env, totals = StockControl(), []
    for seed in seeds:
        (observation, info), total, is_over = env.reset(seed=seed), 0.0, False
        while not is_over:
            order = choose(observation, info["action_mask"])
            observation, profit, _, is_over, info = env.step(order)
            total += profit
        totals.append(total)
    return np.array(totals)


if __name__ == "__main__":  # How the rule's numbers were chosen.
    for numbers in itertools.product([1, 2, 3], [2.6, 3.0, 3.4], [4, 5, 6, 7]):
        profit = profits(lambda seen, _, numbers=numbers: rule(seen, *numbers), range(1000, 1040))
        print(*numbers, round(profit.mean()))
