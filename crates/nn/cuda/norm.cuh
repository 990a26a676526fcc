// RMSNorm, a warp for each row, as in ../src/norm.rs.

__device__ inline float norm_scale(const float *row, u32 width, float epsilon) {
    return 1 / sqrtf(warp_dot(row, row, width) / width + epsilon);
}

KERNEL(normalise, u32 rows, u32 width, float epsilon, const float *input, const float *gain,
       float *output) {
    if (own_row() >= rows) return;
    const float *row = input + own_row() * width;
    float scale = norm_scale(row, width, epsilon);
    FOR_LANE(column, width) output[own_row() * width + column] = scale * gain[column] * row[column];
}

// `of_gain` starts at zero.
KERNEL(normalise_backward, u32 rows, u32 width, float epsilon, const float *input, const float *gain,
       const float *upstream, float *of_input, float *of_gain) {
    if (own_row() >= rows) return;
    size_t start = own_row() * width;
    const float *row = input + start, *of_output = upstream + start;
    float scale = norm_scale(row, width, epsilon), total = 0;
    FOR_LANE(column, width) total += gain[column] * of_output[column] * row[column];
    float shared = scale * scale * scale * warp_sum(total) / width;
    FOR_LANE(column, width) {
        of_input[start + column] = scale * gain[column] * of_output[column] - shared * row[column];
        atomicAdd(of_gain + column, scale * row[column] * of_output[column]);
    }
}
