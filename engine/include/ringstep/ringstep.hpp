// The C++ API. Eigen views of a batch are in ringstep/engine/eigen.hpp.
#pragma once

#include "ringstep/engine/dispatcher.hpp"
#include "ringstep/engine/pool.hpp"
#include "ringstep/engine/single_env.hpp"
#include "ringstep/engine/vector_env.hpp"
