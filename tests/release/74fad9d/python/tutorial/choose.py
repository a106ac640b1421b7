from room import Room

import ringstep

if __name__ == "__main__":  # For a drop-in, unless multiprocessing starts processes by fork.
    with ringstep.ShmVectorEnv([Room] * 4) as fast, ringstep.AsyncVectorEnv([Room] * 4) as drop_in:
        print("the same start:", (fast.reset(seed=0)[0] == drop_in.reset(seed=0)[0]).all())
