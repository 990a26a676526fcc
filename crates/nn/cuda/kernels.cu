// Every kernel, as one module. ../src/gpu launches them.

#include "warp.cuh"

#include "attention.cuh"
#include "beam.cuh"
#include "decoder.cuh"
#include "norm.cuh"
#include "rotate.cuh"
#include "training.cuh"
