// One word of beam search. Each clip has `beam` rows, of which the first `live[clip]` are in use.
// A sentence is a row of `most + 1` numbers.

constexpr u32 BOUNDARY = 0, UNKNOWN = 1, NO_WORD = 0xffffffff;
// The bit flags in `traits`, which has an entry for each word.
constexpr u32 CAN_END = 1, STARTS_WORD = 2;

// `Rules::permits` in src/captioner/beam/rules.rs. Without subwords, `most_words` is 0.
struct Rules {
    const u32 *prefix, *traits;
    u32 length, least, most, least_words, most_words, words;

    __device__ bool permits(u32 next) const {
        if (next == UNKNOWN) return false;
        if (next == BOUNDARY) {
            return length >= least && length > 0 && traits[prefix[length - 1]] & CAN_END &&
                   (most_words == 0 || words >= least_words || length >= most);
        }
        if (length >= most || (length + 1 == most && !(traits[next] & CAN_END))) return false;
        if (most_words == 0) return true;
        for (u32 end = 3; end < length; end++) {
            bool repeats = prefix[end] == next;
            for (u32 back = 1; back <= 3; back++) repeats &= prefix[end - back] == prefix[length - back];
            if (repeats) return false;
        }
        return length == 0 || words < most_words || !(traits[next] & STARTS_WORD);
    }
};

__device__ inline bool precedes(float logit, u32 word, float other_logit, u32 other_word) {
    return logit > other_logit || (logit == other_logit && word < other_word);
}

// Each live row's `count` best next words in order, with the log-probabilities of the longer sentences.
KERNEL(best_words, u32 rows, u32 beam, u32 count, u32 vocabulary, u32 length, u32 least, u32 most,
       u32 least_words, u32 most_words, const u32 *traits, const u32 *live, const u32 *sentences,
       const float *totals, const float *logits, u32 *next_words, float *next_totals) {
    size_t row = own_row();
    if (row >= rows || row % beam >= live[row / beam]) return;
    Rules rules{sentences + row * (most + 1), traits, length, least, most, least_words, most_words, 1};
    for (u32 index = 1; index < length; index++) rules.words += (traits[rules.prefix[index]] & STARTS_WORD) != 0;
    const float *own = logits + row * vocabulary;
    float base = totals[row] - warp_normaliser(own, vocabulary), last_logit = INFINITY;
    u32 last_word = 0;
    for (u32 rank = 0; rank < count; rank++) {
        float logit = -INFINITY;
        u32 word = NO_WORD;
        FOR_LANE(next, vocabulary) {
            if (precedes(last_logit, last_word, own[next], next) &&
                precedes(own[next], next, logit, word) && rules.permits(next)) {
                logit = own[next];
                word = next;
            }
        }
        for (u32 apart = LANES / 2; apart > 0; apart /= 2) {
            float other_logit = __shfl_xor_sync(ALL_LANES, logit, apart);
            u32 other_word = __shfl_xor_sync(ALL_LANES, word, apart);
            if (precedes(other_logit, other_word, logit, word)) {
                logit = other_logit;
                word = other_word;
            }
        }
        if (lane() == 0) {
            next_words[row * count + rank] = word;
            next_totals[row * count + rank] = base + logit;
        }
        last_logit = logit;
        last_word = word;
    }
}

// Merges the best next words of a clip's rows. Finished sentences join `ended`, which narrows the
// beam, and the rest become its new rows. `taken` and the `new_` arrays start at zero.
KERNEL(extend_beams, u32 clips, u32 beam, u32 length, u32 most, const u32 *sentences,
       const u32 *next_words, const float *next_totals, u32 *taken, u32 *live, u32 *ended,
       u32 *ended_sentences, float *ended_totals, u32 *new_sentences, float *new_totals,
       u32 *parents, u32 *words) {
    size_t clip = own_element(), first = clip * beam;
    if (clip >= clips) return;
    u32 going = 0;
    for (u32 room = beam - ended[clip]; room > 0; room--) {
        size_t best = 0;
        bool is_found = false;
        for (size_t row = first; row < first + live[clip]; row++) {
            size_t next = row * beam + taken[row];
            if (next_words[next] != NO_WORD && (!is_found || next_totals[next] > next_totals[best])) {
                best = next;
                is_found = true;
            }
        }
        if (!is_found) break;
        u32 parent = best / beam, word = next_words[best];
        taken[parent]++;
        bool ends = word == BOUNDARY;
        size_t row = first + (ends ? ended[clip]++ : going++);
        u32 *sentence = (ends ? ended_sentences : new_sentences) + row * (most + 1);
        for (u32 index = 0; index < length; index++) sentence[index] = sentences[(size_t)parent * (most + 1) + index];
        sentence[length] = word;
        (ends ? ended_totals : new_totals)[row] = next_totals[best];
        if (!ends) {
            parents[row] = parent;
            words[row] = word;
        }
    }
    live[clip] = going;
}
