"""caller.c through ctypes, as a model for any FFI: python caller.py ./libcorridor.so

Python programs are better served by ringstep.make_vec.
"""

import ctypes as c
import os
import sys

import ringstep

ENVS = 4
VALUE_INT, VALUE_DICT, INT32, NO_AUTORESET = 2, 8, 3, 2


class Sized(c.Structure):
    _fields_ = (("size", c.c_size_t),)

    def __init__(self, **fields: object) -> None:
        super().__init__(size=c.sizeof(self), **fields)


class Value(Sized):
    _fields_ = (
        ("kind", c.c_int32),
        ("dtype", c.c_int32),
        ("key", c.c_char_p),
        ("integer", c.c_int64),
        ("number", c.c_double),
        ("data", c.c_void_p),
        ("count", c.c_size_t),
        ("rank", c.c_uint32),
        ("shape", c.c_void_p),
        ("first", c.c_void_p),
        ("next", c.c_void_p),
    )


class Options(Sized):
    _fields_ = (
        ("config", c.POINTER(Value)),
        ("num_workers", c.c_int32),
        ("max_restarts", c.c_uint32),
        ("worker_timeout", c.c_double),
        ("on_warning", c.c_void_p),
        ("context", c.c_void_p),
        ("keep_global_seeds", c.c_uint8),
    )


class ResetRequest(Sized):
    _fields_ = (
        ("seed", c.POINTER(c.c_uint64)),
        ("seeds", c.POINTER(c.c_uint64)),
        ("seed_count", c.c_size_t),
        ("options", c.POINTER(Value)),
    )


class Actions(Sized):
    _fields_ = (("data", c.c_void_p), ("count", c.c_size_t), ("dtype", c.c_int32))


class Batch(Sized):
    _fields_ = (
        ("count", c.c_uint32),
        ("env_ids", c.POINTER(c.c_uint32)),
        ("observations", c.c_void_p),
        ("rewards", c.POINTER(c.c_double)),
        ("terminated", c.POINTER(c.c_uint8)),
        ("truncated", c.POINTER(c.c_uint8)),
        ("internal", c.c_void_p * 2),
    )


library = c.CDLL(ringstep.get_library())
library.ringstep_error_message.restype = c.c_char_p


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(library.ringstep_error_message().decode())


def main(plugin: str) -> None:
    length = Value(kind=VALUE_INT, key=b"length", integer=5)
    options = Options(config=c.pointer(Value(kind=VALUE_DICT, first=c.addressof(length))))
    pool, envs, batch = c.c_void_p(), c.c_void_p(), Batch()
    check(library.ringstep_pool_open(os.fsencode(plugin), ENVS, c.byref(options), c.byref(pool)))
    check(library.ringstep_vector_new(pool, NO_AUTORESET, c.byref(envs)))

    request = ResetRequest(seed=c.pointer(c.c_uint64(0)))
    check(
        library.ringstep_vector_reset(envs, c.byref(request), None, c.c_size_t(0), c.byref(batch))
    )

    moves = (c.c_int32 * ENVS)(1, 1, 1, 1)
    actions = Actions(data=c.addressof(moves), count=ENVS, dtype=INT32)
    returns = [0.0] * ENVS
    while not all(batch.terminated[:ENVS]):
        check(library.ringstep_vector_step(envs, c.byref(actions), c.c_size_t(1), c.byref(batch)))
        returns = [total + batch.rewards[row] for row, total in enumerate(returns)]
    print("returns:", *(f"{total:g}" for total in returns))

    library.ringstep_batch_release(c.byref(batch))
    library.ringstep_vector_free(envs)
    library.ringstep_pool_free(pool)


if __name__ == "__main__":
    main(sys.argv[1])
