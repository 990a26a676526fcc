// Multi-head attention within sequences: a warp for each head of each query.

// One head of one query. `views` has, for each query, its first key, how many keys it sees, and its
// own position among them. `biases` has 2·reach + 1 values for each head.
struct HeadAttention {
    const float *query, *keys, *biases;
    size_t start, first_key;
    u32 width, size, count;
    int position, reach;
    Normaliser normaliser;

    __device__ HeadAttention(u32 heads, u32 size, u32 reach, const u32 *views, const float *biases,
                             const float *queries, const float *keys)
        : width(heads * size), size(size), reach(reach) {
        const u32 head = own_row() % heads, *view = views + 3 * (own_row() / heads);
        start = own_row() * size;
        first_key = (size_t)view[0] * width + head * size;
        count = view[1];
        position = (int)view[2];
        query = queries + start;
        this->keys = keys;
        this->biases = biases + head * (2 * reach + 1) + reach;
        for (u32 key = 0; key < count; key++) normaliser.add(score(key));
    }

    __device__ size_t key_start(u32 key) const { return first_key + (size_t)key * width; }

    __device__ float score(u32 key) const {
        int distance = (int)key - position;
        distance = distance < -reach ? -reach : distance > reach ? reach : distance;
        return warp_dot(query, keys + key_start(key), size) / sqrtf(size) + biases[distance];
    }

    __device__ float weight(u32 key) const { return normaliser.weight(score(key)); }
};

// `output` starts at zero.
KERNEL(attend, u32 rows, u32 heads, u32 size, u32 reach, const u32 *views, const float *biases,
       const float *queries, const float *keys, const float *values, float *output) {
    if (own_row() >= rows) return;
    HeadAttention attention(heads, size, reach, views, biases, queries, keys);
    for (u32 key = 0; key < attention.count; key++) {
        float weight = attention.weight(key);
        FOR_LANE(column, size) output[attention.start + column] += weight * values[attention.key_start(key) + column];
    }
}

// The three gradients start at zero.
KERNEL(attend_backward, u32 rows, u32 heads, u32 size, u32 reach, const u32 *views,
       const float *biases, const float *queries, const float *keys, const float *values,
       const float *output, const float *upstream, float *of_queries, float *of_keys,
       float *of_values) {
    if (own_row() >= rows) return;
    HeadAttention attention(heads, size, reach, views, biases, queries, keys);
    const float *of_output = upstream + attention.start;
    float mean = warp_dot(of_output, output + attention.start, size);
    for (u32 key = 0; key < attention.count; key++) {
        size_t start = attention.key_start(key);
        float weight = attention.weight(key);
        float of_product = weight * (warp_dot(of_output, values + start, size) - mean) / sqrtf(size);
        FOR_LANE(column, size) {
            of_queries[attention.start + column] += of_product * keys[start + column];
            atomicAdd(of_keys + start + column, of_product * attention.query[column]);
            atomicAdd(of_values + start + column, weight * of_output[column]);
        }
    }
}
