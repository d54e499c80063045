"""Writes pump.csv: a synthetic test log of a centrifugal pump. No real pump was measured."""

import csv
from pathlib import Path

import numpy as np

ROWS = 1200
# Each impeller's best efficiency, and the flow coefficient at which it is reached.
IMPELLERS = {"closed": (0.82, 0.105), "semi-open": (0.74, 0.12), "vortex": (0.55, 0.09)}


def pump_log(rng):
    impeller = rng.choice(list(IMPELLERS), ROWS, p=[0.5, 0.3, 0.2])
    best_efficiency, best_phi = np.array([IMPELLERS[name] for name in impeller]).T
    speed = rng.uniform(900, 3000, ROWS).round()
    diameter = rng.choice([160, 180, 200, 225, 250], ROWS)
    temperature = rng.uniform(5, 85, ROWS).round(1)
    load = rng.uniform(0.3, 1.4, ROWS)

    tip_speed = np.pi * diameter / 1000 * speed / 60
    flow = best_phi * load * tip_speed * np.pi * (diameter / 1000) ** 2 * 0.06
    head = (0.56 - 0.12 * load**2) * tip_speed**2 / 9.81
    density = 1000 - 0.0045 * (temperature - 4) ** 2
    viscosity = np.exp(-0.02 * (temperature - 20))
    efficiency = best_efficiency * (1 - 0.7 * (load - 1) ** 2) - 0.03 * viscosity
    power = (density * 9.81 * flow * head / efficiency / 1000 + speed / 12_000) * rng.lognormal(
        0, 0.015, ROWS
    )
    # The thermometer drops out now and then.
    readings = np.where(rng.random(ROWS) < 0.02, "", temperature.astype(str))
    return {
        "speed_rpm": speed.astype(int),
        "diameter_mm": diameter,
        "flow_m3h": (flow * 3600).round(1),
        "water_temp_c": readings,
        "impeller": impeller,
        "power_kw": power.round(3),
    }


if __name__ == "__main__":
    columns = pump_log(np.random.default_rng(0))
    with Path(__file__).with_name("pump.csv").open("w", newline="") as file:
        rows = zip(*columns.values(), strict=True)
        csv.writer(file, lineterminator="\n").writerows([columns, *rows])
