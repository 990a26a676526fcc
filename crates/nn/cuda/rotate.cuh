// RotatE's distances, a warp for each triplet. A triplet is a noun, a verb, a relation and a tail;
// a head of one entity is given as both noun and verb.

struct Link {
    // Where the real parts are. The imaginary ones follow `width` later.
    size_t noun, verb, tail, angle, shares[3];
    float gate, head_re, head_im, cos, sin, re, im, modulus;

    __device__ Link(u32 column, u32 width, bool is_gated, float epsilon, const u32 *triplets,
                    const float *entities, const float *angles, const float *gate_shares) {
        const u32 *ids = triplets + 4 * own_row();
        size_t of_role[3] = {ids[0], ids[1], ids[3]};
        for (u32 role = 0; role < 3; role++) shares[role] = (3 * of_role[role] + role) * width + column;
        noun = 2 * of_role[0] * width + column;
        verb = 2 * of_role[1] * width + column;
        tail = 2 * of_role[2] * width + column;
        angle = (size_t)ids[2] * width + column;
        gate = !is_gated || noun == verb
                   ? 1
                   : sigmoid(gate_shares[shares[0]] + gate_shares[shares[1]] + gate_shares[shares[2]]);
        head_re = gate * entities[noun] + (1 - gate) * entities[verb];
        head_im = gate * entities[noun + width] + (1 - gate) * entities[verb + width];
        sincosf(angles[angle], &sin, &cos);
        re = head_re * cos - head_im * sin - entities[tail];
        im = head_re * sin + head_im * cos - entities[tail + width];
        modulus = sqrtf(re * re + im * im + epsilon);
    }
};

KERNEL(link_distances, u32 rows, u32 width, u32 is_gated, float epsilon, const u32 *triplets,
       const float *entities, const float *angles, const float *gate_shares, float *distances) {
    if (own_row() >= rows) return;
    float total = 0;
    FOR_LANE(column, width) {
        total += Link(column, width, is_gated, epsilon, triplets, entities, angles, gate_shares).modulus;
    }
    total = warp_sum(total);
    if (lane() == 0) distances[own_row()] = total;
}

// The three gradients start at zero.
KERNEL(link_distances_backward, u32 rows, u32 width, u32 is_gated, float epsilon,
       const u32 *triplets, const float *entities, const float *angles, const float *gate_shares,
       const float *upstream, float *of_entities, float *of_angles, float *of_shares) {
    if (own_row() >= rows) return;
    FOR_LANE(column, width) {
        Link link(column, width, is_gated, epsilon, triplets, entities, angles, gate_shares);
        float scale = upstream[own_row()] / link.modulus, re = scale * link.re, im = scale * link.im;
        float of_re = re * link.cos + im * link.sin, of_im = im * link.cos - re * link.sin;
        atomicAdd(of_entities + link.tail, -re);
        atomicAdd(of_entities + link.tail + width, -im);
        atomicAdd(of_angles + link.angle, of_im * link.head_re - of_re * link.head_im);
        atomicAdd(of_entities + link.noun, link.gate * of_re);
        atomicAdd(of_entities + link.noun + width, link.gate * of_im);
        if (link.gate == 1) continue;
        atomicAdd(of_entities + link.verb, (1 - link.gate) * of_re);
        atomicAdd(of_entities + link.verb + width, (1 - link.gate) * of_im);
        float of_gate = of_re * (entities[link.noun] - entities[link.verb]) +
                        of_im * (entities[link.noun + width] - entities[link.verb + width]);
        for (size_t share : link.shares) atomicAdd(of_shares + share, of_gate * link.gate * (1 - link.gate));
    }
}
