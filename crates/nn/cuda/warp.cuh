// What all kernels share. Each gives either a thread to an element, or a warp to a row. Threads
// interact only in shuffles and atomic sums, which is little enough for emulator.h to imitate.

typedef unsigned int u32;

#ifndef KERNEL
#define KERNEL(name, ...) extern "C" __global__ void name(__VA_ARGS__)
#endif

constexpr u32 LANES = 32;
constexpr u32 ALL_LANES = 0xffffffff;
constexpr float LOWEST = -3e38f;

__device__ inline size_t own_element() { return (size_t)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline size_t own_row() { return own_element() / LANES; }
__device__ inline u32 lane() { return threadIdx.x % LANES; }

// This lane's columns in a row of some width.
#define FOR_LANE(column, width) for (u32 column = lane(); column < (width); column += LANES)

__device__ inline float warp_sum(float value) {
    for (u32 apart = LANES / 2; apart > 0; apart /= 2) {
        value += __shfl_xor_sync(ALL_LANES, value, apart);
    }
    return value;
}

__device__ inline float warp_max(float value) {
    for (u32 apart = LANES / 2; apart > 0; apart /= 2) {
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, apart));
    }
    return value;
}

__device__ inline float warp_dot(const float *left, const float *right, u32 width) {
    float total = 0;
    FOR_LANE(column, width) total += left[column] * right[column];
    return warp_sum(total);
}

// log Σ exp
__device__ inline float warp_normaliser(const float *logits, u32 width) {
    float largest = LOWEST, total = 0;
    FOR_LANE(column, width) largest = fmaxf(largest, logits[column]);
    largest = warp_max(largest);
    FOR_LANE(column, width) total += expf(logits[column] - largest);
    return largest + logf(warp_sum(total));
}

// An online softmax, for scores that come one at a time.
struct Normaliser {
    float largest = LOWEST, total = 0;

    __device__ void add(float score) {
        float next = fmaxf(largest, score);
        total = total * expf(largest - next) + expf(score - next);
        largest = next;
    }

    __device__ float weight(float score) const { return expf(score - largest) / total; }
};

__device__ inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }
