"""A PyBaMM cell that an agent discharges. Its info holds the model and every solution so far."""

import os
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

os.environ["PYBAMM_DISABLE_TELEMETRY"] = "true"
import pybamm

VOLTAGE = "Terminal voltage [V]"
TEMPERATURE = "Volume-averaged cell temperature [K]"
DISCHARGED = "Discharge capacity [Ah]"  # PyBaMM writes "A.h", but PyTorch takes no dot in a key.
CURRENT = "Current function [A]"
SECONDS_PER_STEP = 60


def observation_of(solution: Any) -> dict[str, Any]:
    """The values are float64, and in another order than the space's."""
    keys = TEMPERATURE, VOLTAGE, DISCHARGED
    return {key: solution[key.replace("[Ah]", "[A.h]")].entries[-1:] for key in keys}


class Battery(gym.Env[dict[str, Any], np.float32]):
    WITH_HEAT: ClassVar[dict[str, Any]] = {"thermal": "lumped"}

    def __init__(self, capacity: float = 0.5, full_info: bool = True) -> None:
        """An episode ends when `capacity` ampere-hours have been drawn."""
        self.capacity, self.full_info = capacity, full_info
        self.action_space = gym.spaces.Box(1.0, 5.0, ())
        self.observation_space = gym.spaces.Dict(
            {
                DISCHARGED: gym.spaces.Box(-1, 6, (1,)),
                VOLTAGE: gym.spaces.Box(2, 5, (1,)),
                TEMPERATURE: gym.spaces.Box(250, 400, (1,)),
            }
        )
        self._simulations: dict[str, Any] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = WITH_HEAT
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """`options` are the model's. With None the cell is isothermal, PyBaMM's default."""
        super().reset(seed=seed)
        if repr(options) not in self._simulations:
            parameters = pybamm.ParameterValues("Chen2020")
            parameters[CURRENT] = "[input]"
            model = pybamm.lithium_ion.SPMe({"heat of mixing": "false", **(options or {})})
            self._simulations[repr(options)] = pybamm.Simulation(model, parameter_values=parameters)
        self.simulation = self._simulations[repr(options)]
        self.solutions: list[Any] = []
        observation = self._advance(current=0.0, seconds=1)
        return observation, {"thermal": self.simulation.model.options["thermal"]}

    def step(self, action: np.float32) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        if not isinstance(action, np.floating):
            raise TypeError(f"the current must be a NumPy scalar, not {action!r}")
        observation = self._advance(float(action), SECONDS_PER_STEP)
        watt_hours = float(action * observation[VOLTAGE][0]) * SECONDS_PER_STEP / 3600
        empty = bool(observation[DISCHARGED][0] >= self.capacity)
        info = {"model": self.simulation.model, "solutions": self.solutions}
        return observation, watt_hours, empty, False, info if self.full_info else {}

    def _advance(self, current: float, seconds: float) -> dict[str, Any]:
        start = self.solutions[-1] if self.solutions else pybamm.EmptySolution()
        solution = self.simulation.step(
            seconds, inputs={CURRENT: current}, starting_solution=start, save=False
        )
        self.solutions.append(solution)
        return observation_of(solution)
