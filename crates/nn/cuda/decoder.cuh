// The top-down decoder's LSTM cell and additive attention, as in src/captioner/decoder/cells.rs.

// Leaves the activated gates in `gates`. With a stride of 0, `added` is a bias.
KERNEL(lstm, u32 count, u32 hidden, u32 added_stride, const float *added, const float *last_cell,
       float *gates, float *cell, float *state) {
    size_t at = own_element(), row = at / hidden, unit = at % hidden;
    if (at >= count) return;
    float *own = gates + 4 * row * hidden + unit;
    const float *more = added + row * added_stride + unit;
    float input = own[0] = sigmoid(own[0] + more[0]);
    float forget = own[hidden] = sigmoid(own[hidden] + more[hidden]);
    float candidate = own[2 * hidden] = tanhf(own[2 * hidden] + more[2 * hidden]);
    float output = own[3 * hidden] = sigmoid(own[3 * hidden] + more[3 * hidden]);
    cell[at] = forget * last_cell[at] + input * candidate;
    state[at] = output * tanhf(cell[at]);
}

// Replaces the gates with their gradient, and `of_cell` with the last step's. Zeroes `of_state`.
KERNEL(lstm_backward, u32 count, u32 hidden, const float *last_cell, const float *cell,
       float *gates, float *of_state, float *of_cell) {
    size_t at = own_element();
    if (at >= count) return;
    float *own = gates + 4 * (at / hidden) * hidden + at % hidden;
    float input = own[0], forget = own[hidden], candidate = own[2 * hidden], output = own[3 * hidden];
    float squashed = tanhf(cell[at]);
    float total = of_cell[at] + of_state[at] * output * (1 - squashed * squashed);
    own[0] = total * candidate * input * (1 - input);
    own[hidden] = total * last_cell[at] * forget * (1 - forget);
    own[2 * hidden] = total * input * (1 - candidate * candidate);
    own[3 * hidden] = of_state[at] * squashed * output * (1 - output);
    of_cell[at] = total * forget;
    of_state[at] = 0;
}

// total += the `width` columns of `source` from `first` on
KERNEL(add_columns, u32 count, u32 width, u32 stride, u32 first, const float *source, float *total) {
    size_t at = own_element();
    if (at < count) total[at] += source[at / width * stride + first + at % width];
}

// One row's query, and its clip's features from `first` up to `end`.
struct AdditiveAttention {
    const float *query, *keys, *relevance;
    u32 width, first, end;
    Normaliser normaliser;

    __device__ AdditiveAttention(u32 width, const u32 *spans, const float *queries, const float *keys,
                                 const float *relevance)
        : query(queries + own_row() * width), keys(keys), relevance(relevance), width(width),
          first(spans[2 * own_row()]), end(spans[2 * own_row() + 1]) {
        for (size_t feature = first; feature < end; feature++) normaliser.add(logit(feature));
    }

    __device__ float match(size_t feature, u32 column) const {
        return tanhf(keys[feature * width + column] + query[column]);
    }

    __device__ float logit(size_t feature) const {
        float total = 0;
        FOR_LANE(column, width) total += relevance[column] * match(feature, column);
        return warp_sum(total);
    }

    __device__ float weight(size_t feature) const { return normaliser.weight(logit(feature)); }
};

// `weighted` starts at zero.
KERNEL(weigh, u32 rows, u32 attention, u32 width, const u32 *spans, const float *queries,
       const float *keys, const float *relevance, const float *features, float *weighted) {
    size_t row = own_row();
    if (row >= rows) return;
    AdditiveAttention own(attention, spans, queries, keys, relevance);
    for (size_t feature = own.first; feature < own.end; feature++) {
        float weight = own.weight(feature);
        FOR_LANE(column, width) weighted[row * width + column] += weight * features[feature * width + column];
    }
}

// The weighted features and their gradients are the first columns of rows `stride` apart.
KERNEL(weigh_backward, u32 rows, u32 attention, u32 width, u32 stride, const u32 *spans,
       const float *queries, const float *keys, const float *relevance, const float *features,
       const float *inputs, const float *of_inputs, float *of_queries, float *of_keys,
       float *of_relevance, float *of_features) {
    size_t row = own_row();
    if (row >= rows) return;
    AdditiveAttention own(attention, spans, queries, keys, relevance);
    const float *of_weighted = of_inputs + row * stride;
    float mean = warp_dot(inputs + row * stride, of_weighted, width);
    for (size_t feature = own.first; feature < own.end; feature++) {
        float weight = own.weight(feature);
        float of_logit = weight * (warp_dot(features + feature * width, of_weighted, width) - mean);
        FOR_LANE(column, width) atomicAdd(of_features + feature * width + column, weight * of_weighted[column]);
        FOR_LANE(column, attention) {
            float match = own.match(feature, column);
            float gradient = of_logit * relevance[column] * (1 - match * match);
            of_queries[row * attention + column] += gradient;
            atomicAdd(of_keys + feature * attention + column, gradient);
            atomicAdd(of_relevance + column, of_logit * match);
        }
    }
}
