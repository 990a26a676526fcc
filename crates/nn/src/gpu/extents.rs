//! How much of each tensor a kernel touches. A launch that would go past a tensor's end is refused.

use candle_core::{Result, bail};

/// `numbers` are the kernel's count and scalars, and `lengths` its tensors' numbers of elements.
/// Where a tensor holds indices into another, its maker checks those.
pub(super) fn check(kernel: &str, numbers: &[usize], lengths: &[usize]) -> Result<()> {
    let Some(needed) = extents(kernel, numbers, lengths).filter(|own| own.len() == lengths.len())
    else {
        bail!("the kernel {kernel} does not take {numbers:?} with {} tensors", lengths.len());
    };
    match needed.iter().zip(lengths).position(|(needed, length)| needed > length) {
        Some(at) => bail!(
            "the kernel {kernel} needs {} elements in tensor {at}, which has {}",
            needed[at],
            lengths[at]
        ),
        None => Ok(()),
    }
}

/// Keep these in step with `cuda/`. A tensor that is reached by indices needs as many elements as
/// the others that are reached by the same.
fn extents(kernel: &str, numbers: &[usize], lengths: &[usize]) -> Option<Vec<usize>> {
    let length = |tensor: usize| lengths.get(tensor).copied();
    // The end of the last of so many rows of a width, which start `stride` apart.
    let strided = |rows: usize, stride: usize, width: usize| (rows - 1) * stride + width;
    let extents = match (kernel, numbers) {
        ("dropout", &[count, ..]) => vec![count; 2],
        ("descend", &[count, ..]) => vec![count, 2 * count, count],
        ("cross_entropy", &[rows, words, _]) => vec![rows, rows * words, rows],
        ("sum_squares", &[rows, chunk, count]) if (rows - 1) * chunk < count => vec![count, rows],
        ("normalise" | "normalise_backward", &[rows, width, _]) => {
            vec![rows * width, width, rows * width, rows * width, width]
        }
        ("attend" | "attend_backward", &[rows, heads @ (1..), size, reach]) => {
            let (own, keys) = (rows * size, length(3)?);
            let read = [3 * rows.div_ceil(heads), heads * (2 * reach + 1), own, keys, keys, own];
            [&read[..], &[own, own, keys, keys]].concat()
        }
        ("best_words", &[rows, beam @ (1..), count, vocabulary, length, _, most, _, _])
            if length <= most =>
        {
            vec![
                vocabulary,
                rows.div_ceil(beam),
                rows * (most + 1),
                rows,
                rows * vocabulary,
                rows * count,
                rows * count,
            ]
        }
        ("extend_beams", &[clips, beam, length, most]) if length <= most => {
            let rows = clips * beam;
            let (all, next) = (rows * (most + 1), rows * beam);
            vec![all, next, next, rows, clips, clips, all, rows, all, rows, rows, rows]
        }
        ("lstm", &[count, hidden @ (1..), stride]) if count.is_multiple_of(hidden) => {
            vec![strided(count / hidden, stride, 4 * hidden), count, 4 * count, count, count]
        }
        ("lstm_backward", &[count, hidden @ (1..)]) if count.is_multiple_of(hidden) => {
            vec![count, count, 4 * count, count, count]
        }
        ("add_columns", &[count, width @ (1..), stride, first]) => {
            vec![first + strided(count.div_ceil(width), stride, width), count]
        }
        ("weigh", &[rows, attention @ (1..), width]) => {
            vec![
                2 * rows,
                rows * attention,
                0,
                attention,
                length(2)? / attention * width,
                rows * width,
            ]
        }
        ("weigh_backward", &[rows, attention @ (1..), width, stride]) => {
            let (queries, keys, inputs) =
                (rows * attention, length(2)?, strided(rows, stride, width));
            let features = keys / attention * width;
            vec![
                2 * rows,
                queries,
                keys,
                attention,
                features,
                inputs,
                inputs,
                queries,
                keys,
                attention,
                features,
            ]
        }
        ("link_distances" | "link_distances_backward", &[rows, _, is_gated, _]) => {
            let (entities, angles) = (length(1)?, length(2)?);
            let shares = is_gated.min(1) * entities / 2 * 3;
            vec![4 * rows, entities, angles, shares, rows, entities, angles, shares]
        }
        _ => return None,
    };
    // A forward kernel takes the first of its backward kernel's tensors.
    let taken = match kernel {
        "normalise" => 3,
        "attend" => 6,
        "link_distances" => 5,
        _ => extents.len(),
    };
    Some(extents[..taken].to_vec())
}

#[cfg(test)]
mod tests {
    use crate::gpu::{for_elements, for_rows, zeros};

    #[test]
    fn a_launch_past_a_tensor_s_end_is_refused_before_it_reaches_a_gpu() {
        let [four, seven] = [4, 7].map(|count| zeros(count, &candle_core::Device::Cpu).unwrap());
        let refusal = |launch: candle_core::Result<()>| launch.unwrap_err().to_string();
        let short = for_elements("descend", 4, &[], &[&four], &[&seven, &four]);
        assert!(refusal(short).contains("needs 8 elements in tensor 1, which has 7"));
        assert!(refusal(for_rows("unlisted", 1, &[], &[], &[&four])).contains("does not take"));
    }
}
