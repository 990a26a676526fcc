// Dropout, the loss and the optimiser.

// As `mix` in ../src/dropout.rs.
__device__ inline u32 mix(u32 bits) {
    bits = (bits ^ bits >> 16) * 0x21f0aaad;
    bits = (bits ^ bits >> 15) * 0x735a2d97;
    return bits ^ bits >> 15;
}

KERNEL(dropout, u32 count, u32 first_key, u32 second_key, u32 threshold, float scale,
       const float *input, float *output) {
    size_t at = own_element();
    if (at >= count) return;
    output[at] = input[at] * (mix(mix((u32)at + first_key) ^ second_key) < threshold ? 0 : scale);
}

// Replaces the logits with the gradient of the mean loss, and gives each row's share of that loss.
KERNEL(cross_entropy, u32 rows, u32 words, float smoothing, const u32 *targets, float *logits,
       float *losses) {
    size_t row = own_row();
    if (row >= rows) return;
    float *own = logits + row * words, normaliser = warp_normaliser(own, words), loss = 0;
    FOR_LANE(word, words) {
        float wanted = smoothing / words + (word == targets[row] ? 1 - smoothing : 0);
        float log_probability = own[word] - normaliser;
        loss -= wanted * log_probability;
        own[word] = (expf(log_probability) - wanted) / rows;
    }
    loss = warp_sum(loss);
    if (lane() == 0) losses[row] = loss / rows;
}

// A sum for each chunk. With no atomic sum, every rank finds the very same norm.
KERNEL(sum_squares, u32 rows, u32 chunk, u32 count, const float *values, float *sums) {
    size_t row = own_row();
    if (row >= rows) return;
    const float *own = values + row * chunk;
    size_t left = count - row * chunk;
    float total = warp_dot(own, own, left < chunk ? left : chunk);
    if (lane() == 0) sums[row] = total;
}

// `Update` in ../src/optimiser/update.rs.
KERNEL(descend, u32 count, float scale, float l2, float mean_decay, float square_decay, float rate,
       float square_correction, float epsilon, const float *gradients, float *moments,
       float *parameters) {
    size_t at = own_element();
    if (at >= count) return;
    float gradient = scale * gradients[at] + l2 * parameters[at];
    float &mean = moments[at], &square = moments[count + at];
    mean = mean_decay * mean + (1 - mean_decay) * gradient;
    square = square_decay * square + (1 - square_decay) * gradient * gradient;
    parameters[at] -= rate * mean / (sqrtf(square_correction * square) + epsilon);
}
