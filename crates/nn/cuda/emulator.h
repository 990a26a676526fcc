// Runs the kernels on a CPU, for tests: c++ -std=c++17 -shared -fPIC -include emulator.h -x c++ kernels.cu
// A warp's lanes are coroutines, which take turns from one shuffle to the next.

#include <cmath>
#include <cstring>
#include <functional>
#include <string>
#include <ucontext.h>
#include <utility>
#include <vector>

#define __device__

struct Index {
    unsigned x;
};
static thread_local Index blockIdx, blockDim, threadIdx;

struct Warp {
    static constexpr unsigned LANES = 32, STACK = 1 << 16;
    std::vector<char> stacks = std::vector<char>(LANES * STACK);
    ucontext_t scheduler, lanes[LANES];
    std::function<void()> kernel;
    unsigned finished, offered[LANES], visible[LANES];

    // False if some lanes left while others waited for them in a shuffle.
    bool run(unsigned first_thread);
};
static thread_local Warp *warp;

inline bool Warp::run(unsigned first_thread) {
    for (unsigned lane = 0; lane < LANES; lane++) {
        getcontext(lanes + lane);
        lanes[lane].uc_stack.ss_sp = &stacks[lane * STACK];
        lanes[lane].uc_stack.ss_size = STACK;
        lanes[lane].uc_link = &scheduler;
        makecontext(lanes + lane, [] { warp->kernel(), warp->finished++; }, 0);
    }
    for (finished = 0; finished == 0; std::memcpy(visible, offered, sizeof offered)) {
        for (unsigned lane = 0; lane < LANES; lane++) {
            threadIdx.x = first_thread + lane;
            swapcontext(&scheduler, lanes + lane);
        }
    }
    return finished == LANES;
}

template <class T> T __shfl_xor_sync(unsigned, T value, unsigned apart) {
    unsigned lane = threadIdx.x % Warp::LANES;
    std::memcpy(warp->offered + lane, &value, sizeof value);
    swapcontext(warp->lanes + lane, &warp->scheduler);
    std::memcpy(&value, warp->visible + (lane ^ apart), sizeof value);
    return value;
}

inline void atomicAdd(float *total, float value) { *total += value; }

// The letters by which ../src/gpu names its arguments' types.
constexpr char letter(unsigned) { return 'u'; }
constexpr char letter(float) { return 'f'; }
constexpr char letter(const unsigned *) { return 'U'; }
constexpr char letter(const float *) { return 'F'; }

template <class... Types, size_t... indices>
const char *launch(void (*kernel)(Types...), std::index_sequence<indices...>, unsigned blocks,
                   unsigned threads, const char *letters, void **arguments) {
    if (std::string{letter(Types{})...} != letters) return "the arguments have other types";
    Warp own;
    warp = &own;
    own.kernel = [=] { kernel(*static_cast<Types *>(arguments[indices])...); };
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        for (unsigned first = 0; first < threads; first += Warp::LANES) {
            if (!own.run(first)) return "lanes left a warp that was shuffling";
        }
    }
    return nullptr;
}

template <class... Types> auto indices_of(void (*)(Types...)) { return std::index_sequence_for<Types...>(); }

#define KERNEL(name, ...)                                                                       \
    static void name(__VA_ARGS__);                                                              \
    extern "C" const char *emulate_##name(unsigned blocks, unsigned threads, const char *letters, \
                                          void **arguments) {                                   \
        return launch(name, indices_of(name), blocks, threads, letters, arguments);              \
    }                                                                                           \
    static void name(__VA_ARGS__)
