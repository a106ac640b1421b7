"""Stands in for `_core.View`: it shares out actions among Ray nodes, and joins their results."""

import copy
import functools
import itertools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ringstep import _infos, _spaces
from ringstep._errors import BadValue, NotPending
from ringstep._ray_cluster import deadline_after
from ringstep._ray_core import RayCore
from ringstep._ray_message import Message
from ringstep._ray_rows import LockStep, Part
from ringstep._reset import ResetCall

# A node hears nothing new while it waits for envs, so it waits briefly, and longer for slow ones.
_SHORTEST_POLL, _LONGEST_POLL = 0.002, 0.1

_numbers = itertools.count()


class RayView:
    def __init__(self, core: RayCore, mode: AutoresetMode, observations: Any, actions: Any) -> None:
        self._core, self._cluster, self._rows = core, core.cluster, core.rows
        self._key = next(_numbers), mode.value
        self._observation = _spaces.tree_of(observations, "observation")
        self._action = _spaces.tree_of(actions, "action")
        self._all = core.listed(None)

    @property
    def pending(self) -> str | None:
        batch = self._rows.batch
        return batch.operation if batch is not None and batch.view == self._key else None

    @property
    def interrupted(self) -> bool:
        return self._rows.batch is not None and self._rows.batch.interrupted

    def _step_message(self, verb: str, envs: list[int] | None, actions: Any) -> Message:
        ids = self._all if envs is None else envs
        columns: dict[str, Any] = {}

        def add(leaf: _spaces.Node, batch: Any) -> None:
            usual = (
                leaf.kind == _spaces.TENSOR
                and type(batch) is np.ndarray
                and batch.dtype.kind in "biuf"
                and batch.shape == (len(ids), *leaf.space.shape)
            )
            columns[leaf.label] = batch if usual else leaf.rows_of(batch, ids, uncast=True)

        self._action.map(add, actions)
        self._rows.require_idle(envs)
        self._rows.require_driver(envs, self._key)
        self._core.steps += len(ids)
        return Message(verb, (self._key, list(columns)), envs, list(columns.values()))

    def _reset_message(
        self, verb: str, envs: list[int] | None, call: ResetCall, *more: Any
    ) -> Message:
        ids = self._all if envs is None else envs
        seeds = call.seeds or [None if call.seed is None else call.seed + env for env in ids]
        shared_only: list[Any] = [None] * len(ids)
        columns = seeds, call.each or shared_only, list(call.mask) or [1] * len(ids)
        return Message(verb, (self._key, call.keywords, *more), envs, columns)

    def _drive(self, envs: list[int]) -> None:
        for env in envs:
            self._rows.drivers[env] = self._key

    def start_reset(self, call: ResetCall) -> None:
        with self._core:
            self._rows.require_idle(None)
            left_out = [env for env, picked in enumerate(call.mask) if not picked]
            self._rows.require_driver(left_out, self._key)
            requests = self._core.scatter(self._reset_message("reset", None, call))
            self._rows.batch = LockStep("reset", self._key, requests)
            self._drive(self._all)

    def start_step(self, actions: Any) -> None:
        with self._core:
            requests = self._core.scatter(self._step_message("step", None, actions))
            self._rows.batch = LockStep("step", self._key, requests)

    def step(self, actions: Any) -> tuple[Any, ...]:
        self.start_step(actions)
        return self.wait(None)

    def wait(self, timeout: float | None) -> tuple[Any, ...]:
        return self._for_gymnasium(self._wait(timeout))

    def _wait(self, timeout: float | None) -> list[Part]:
        with self._core:
            batch, started = self._rows.batch, time.monotonic()
            if batch is None or batch.view != self._key:
                raise NotPending("there is no step or reset to wait for")
            batch.interrupted = True  # unless the wait returns
            self._cluster.finish(batch.requests, timeout, Message("wait", (self._key,)))
            self._rows.batch = None
            if batch.operation == "step":
                self._core.note_wait(started)
            errors = [each.error for each in batch.requests if each.error is not None]
            for error in errors:
                self._rows.note_failure(error)
            if errors:
                raise errors[0]
            return [Part(each.link.first, *each.value) for each in batch.requests]

    def wait_sb3_reset(self) -> tuple[Any, list[dict[str, Any]]]:
        parts = self._wait(None)
        infos = [part.infos.get(row, {}) for part in parts for row in range(len(part.ids))]
        return self._arrays(parts)[0], infos

    def wait_sb3_step(self, reset_infos: list[dict[str, Any]]) -> tuple[Any, ...]:
        parts = self._wait(None)
        observations, rewards, terminated, truncated = self._arrays(parts)
        dones, timed_out = terminated | truncated, (truncated & ~terminated).tolist()
        infos = []
        for part in parts:
            for row, env in enumerate(range(part.first, part.first + len(part.ids))):
                last, info = None, part.infos.get(row, {})
                if row in part.finals:
                    reset_infos[env] = info
                    last, info = part.finals[row]
                elif dones[env]:
                    last = self._observation.row(observations, env)
                info["TimeLimit.truncated"] = timed_out[env]
                if dones[env]:
                    info["terminal_observation"] = last
                infos.append(info)
        return observations, rewards.astype(np.float32), dones, infos

    def _arrays(self, parts: list[Part]) -> tuple[Any, ...]:
        def join(leaf: _spaces.Node, *batches: Any) -> Any:
            return np.concatenate(batches) if leaf.kind == _spaces.TENSOR else sum(batches, ())

        fields = zip(
            *[(each.rewards, each.terminated, each.truncated) for each in parts], strict=True
        )
        observations = self._observation.map(join, *[part.observations for part in parts])
        return observations, *map(np.concatenate, fields)

    def _for_gymnasium(self, parts: list[Part]) -> tuple[Any, ...]:
        arrays = self._arrays(parts)
        if not any(part.infos or part.finals for part in parts):
            return *arrays, {}
        infos = np.full(len(arrays[1]), None, object)
        ids = ((part, env) for part in parts for env in part.ids.tolist())
        for row, (part, env) in enumerate(ids):
            infos[row] = part.infos.get(env, {})
            if env in part.finals:
                last, info = part.finals[env]
                infos[row] = {"final_obs": last, "final_info": info, **infos[row]}
        return *arrays, _infos.merge_dicts(infos, list(range(len(infos))))

    def send(self, env_ids: Sequence[int] | None, actions: Any) -> None:
        with self._core:
            self._send(self._step_message("send", self._core.listed(env_ids), actions))

    def send_reset(self, env_ids: Sequence[int] | None, call: ResetCall) -> None:
        with self._core:
            envs = self._core.listed(env_ids)
            self._rows.require_idle(envs)
            self._send(self._reset_message("send_reset", envs, call))
            self._drive(envs)

    def _send(self, message: Message) -> None:
        requests = []
        for link, share in self._core.split(message):
            part = message.part(share)
            on_sent = functools.partial(self._rows.on_sent, part.envs or [])
            requests.append(self._cluster.prepare(link, part, on_sent))
        for request in requests:
            self._cluster.post(request)
        kept = copy.deepcopy(message) if self._cluster.may_restart else message
        for position, env in enumerate(message.envs or ()):
            self._rows.flying[env] = kept, position

    def receive(self, least: int, most: int, timeout: float | None) -> tuple[Any, tuple[Any, ...]]:
        with self._core:
            rows = self._rows
            if least > most or most == 0:
                raise BadValue("max_envs must be at least 1, and at least min_envs")
            started, deadline = time.monotonic(), deadline_after(timeout)
            while len(rows.ready) < least and not rows.failed:
                sent = len(rows.flying) + len(rows.ready)
                if least > sent:
                    raise NotPending(
                        f"a wait for {least} envs could never end: {sent} have been sent"
                    )
                self._poll(least - len(rows.ready), time.monotonic() - started)
                self._cluster.wait_any(deadline)
                if time.monotonic() >= deadline:
                    break
            # No node is left unasked while the others supply enough.
            while self._cluster.wait_any(0.0):
                pass
            self._poll(0, 0.0)
            self._core.note_wait(started)
            if rows.failed:
                raise rows.failed.popleft()
            taken = list(itertools.islice(rows.ready, most))
            return np.array(taken, np.int64), self._for_gymnasium(self._take(taken))

    def _poll(self, missing: int, waited: float) -> None:
        """Asks each node that owes results, unless it has been asked."""
        rows = self._rows
        timeout = min(max(waited / 8, _SHORTEST_POLL), _LONGEST_POLL)
        for link, owed in self._core.split(Message("receive", envs=list(rows.flying))):
            if not any(each.on_reply == rows.on_received for each in link.pending):
                least = max(1, missing - (len(rows.flying) - len(owed)))
                message = Message("receive", (self._key, least, timeout))
                self._cluster.post(self._cluster.prepare(link, message, rows.on_received))

    def _take(self, envs: list[int]) -> list[Part]:
        places = [self._rows.ready.pop(env) for env in envs]
        runs = [list(run) for _, run in itertools.groupby(places, lambda place: id(place[0]))]
        parts = [run[0][0].cut(self._observation, run[0][1], run[-1][1] + 1) for run in runs]
        return parts or [Part.empty(self._observation, self._core.reward_shape)]

    def plan(self, env_ids: Sequence[int] | None, call: ResetCall, once: bool) -> None:
        with self._core:
            message = self._reset_message("plan", self._core.listed(env_ids), call, once)
            self._core.ask(message)
            if not once:
                self._core.remember(message, "")

    def reset_single(self, env: int, call: ResetCall) -> Any:
        with self._core:
            self._rows.held.discard(env)
            self._rows.require_idle([env])
            self._drive([env])
            return self._single(env, self._reset_message("reset_single", [env], call))

    def step_single(self, env: int, batch_of_one: Any) -> Any:
        with self._core:
            return self._single(env, self._step_message("step_single", [env], batch_of_one))

    def _single(self, env: int, message: Message) -> Any:
        self._rows.held.add(env)  # unless the call returns
        try:
            result = self._core.ask(message)[0].value
        except Exception as error:
            if self._rows.note_failure(error) is not None:
                self._rows.held.remove(env)
            raise
        self._rows.held.remove(env)
        if result[2] or result[3]:
            self._rows.drivers[env] = None
        return result
