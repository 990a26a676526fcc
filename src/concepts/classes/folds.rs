//! Assigns clips to folds, keeping near-duplicates together.
//!
//! Data sets hold many cuts of one video. If those were in different folds, a held-out clip would
//! have a twin in training: on JHMDB such folds promise 85% where new videos get 70%.

use nn::kernels::{add_scaled, dot};
use nn::matrix::Matrix;

pub(super) const FOLDS: usize = 5;
/// Two clips of a class whose embeddings have this cosine are taken to be from one video. Where the
/// whole class looks alike, they must also be a third nearer than its median pair.
const TWINS: f32 = 0.4;

/// The fold of each clip. `looks` have length 1, and `classes` has each clip's first class.
pub(super) fn assign(looks: &[&[f32]], classes: &[u32]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..looks.len());
    order.sort_by_key(|&clip| classes[clip]);
    let (mut folds, mut totals) = (vec![0; looks.len()], [0; FOLDS]);
    for clips in order.chunk_by(|&a, &b| classes[a] == classes[b]) {
        let mut sizes = [0; FOLDS];
        for group in groups(&Vec::from_iter(clips.iter().map(|&clip| looks[clip]))) {
            let fold = (0..FOLDS).min_by_key(|&fold| (sizes[fold], totals[fold])).unwrap_or(0);
            group.iter().for_each(|&index| folds[clips[index]] = fold);
            sizes[fold] += group.len();
            totals[fold] += group.len();
        }
    }
    folds
}

/// Clusters of one class, the largest first. Two join if their clips are twins on average, since a
/// chain of twins could span the class. None has over half of the clips, so that every fold leaves
/// some to learn from.
fn groups(looks: &[&[f32]]) -> Vec<Vec<usize>> {
    let (count, joined) = (looks.len(), looks.concat());
    let all = Matrix::new(&joined, looks[0].len());
    let cosines = all.times(all.transposed());
    let mut pairs = Vec::from_iter((0..count * count).filter(|&pair| pair / count < pair % count));
    pairs.sort_unstable_by(|&a, &b| cosines[b].total_cmp(&cosines[a]).then(a.cmp(&b)));
    let median = pairs.get(pairs.len() / 2).map_or(0.0, |&pair| cosines[pair]);
    let least = TWINS.max(median + (1.0 - median) / 3.0);
    pairs.retain(|&pair| cosines[pair] > least);
    let mut sums = Vec::from_iter(looks.iter().map(|look| look.to_vec()));
    let mut group_of = Vec::from_iter(0..count);
    let mut groups = Vec::from_iter((0..count).map(|clip| vec![clip]));
    for pair in pairs {
        let (first, second) = (group_of[pair / count], group_of[pair % count]);
        let sizes = [groups[first].len(), groups[second].len()];
        if first != second
            && sizes[0] + sizes[1] <= count / 2
            && dot(&sums[first], &sums[second]) > least * (sizes[0] * sizes[1]) as f32
        {
            let sum = std::mem::take(&mut sums[second]);
            add_scaled(&mut sums[first], 1.0, &sum);
            let moved = std::mem::take(&mut groups[second]);
            moved.iter().for_each(|&clip| group_of[clip] = first);
            groups[first].extend(moved);
        }
    }
    groups.retain(|group| !group.is_empty());
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twins_share_a_fold_but_a_class_of_twins_is_still_split() {
        let axis = |axis: usize| Vec::from_iter((0..5).map(|index| f32::from(index == axis)));
        let looks = [0, 1, 0, 2, 1, 3, 4, 4, 4, 4].map(axis);
        let folds = assign(&looks.each_ref().map(Vec::as_slice), &[0, 0, 0, 0, 0, 0, 1, 1, 1, 1]);
        assert_eq!((folds[0], folds[1]), (folds[2], folds[4]));
        let distinct = |folds: &[usize]| std::collections::BTreeSet::from_iter(folds).len();
        assert_eq!((distinct(&folds[..6]), distinct(&folds[6..])), (4, 4));
    }
}
