//! Beam search over a sequence of actions, and its training. Tags, heads and relations all use it.

use super::weights::{Perceptron, Weights};

/// A task that takes a fixed number of steps, each a choice among at most `N` actions.
pub(super) trait Task<const N: usize> {
    type State: Copy + Default;
    /// The beam width.
    const BEAM: usize;
    /// Outside training, a path is dropped once it is this far behind the best, to save time.
    const MAX_LAG: i64;
    /// The margin by which the gold path must beat another, per mistake in that other path.
    const MARGIN: i32;

    fn steps(&self) -> usize;

    /// The features that all paths share at this step.
    fn shared_features(&self, _step: usize) -> impl AsRef<[u32]> {
        []
    }

    fn features(&self, step: usize, paths: &[Path<Self::State>], path: usize) -> impl AsRef<[u32]>;

    /// A bit for each action that may follow. At least one is set.
    fn allowed(&self, step: usize, state: &Self::State) -> u64;

    fn advance(
        &self,
        step: usize,
        paths: &[Path<Self::State>],
        path: usize,
        action: u8,
    ) -> Self::State;
}

/// The end of a sequence of actions. Path 0 is the empty one.
#[derive(Clone, Copy, Default)]
pub(super) struct Path<S> {
    pub(super) state: S,
    pub(super) previous: usize,
    pub(super) action: u8,
    score: i64,
}

/// The actions of the best path found.
pub(super) fn best_actions<const N: usize, T: Task<N>>(task: &T, weights: &Weights) -> Vec<u8> {
    let (paths, best) = search(task, weights, T::MAX_LAG, |_, _, _| 0);
    let mut actions = vec![0; task.steps()];
    let mut path = best.last().copied().unwrap_or_default();
    for action in actions.iter_mut().rev() {
        (*action, path) = (paths[path].action, paths[path].previous);
    }
    actions
}

/// One max-violation update (Huang, Fayong and Guo, 2012): at the step where the best path leads
/// the gold path by most, the weights move towards the gold path.
pub(super) fn learn<const N: usize, T: Task<N>>(
    task: &T,
    perceptron: &mut Perceptron,
    gold_actions: &[u8],
    is_mistake: impl Fn(usize, &T::State, u8) -> bool,
) {
    let bonus = |step, state: &_, action| T::MARGIN * i32::from(is_mistake(step, state, action));
    let (mut paths, best) = search(task, &perceptron.weights, i64::MAX, bonus);
    let (mut gold, mut worst, mut largest_lead) = (0, None, 1);
    for (step, &action) in gold_actions.iter().enumerate() {
        let shared = perceptron.weights.add([0; N], task.shared_features(step).as_ref());
        let scores = perceptron.weights.add(shared, task.features(step, &paths, gold).as_ref());
        let score = paths[gold].score + i64::from(scores[usize::from(action)]);
        let state = task.advance(step, &paths, gold, action);
        paths.push(Path { state, previous: gold, action, score });
        gold = paths.len() - 1;
        let lead = paths[best[step]].score - score;
        if lead >= largest_lead {
            (worst, largest_lead) = (Some((step, gold)), lead);
        }
    }
    if let Some((last_step, mut gold)) = worst {
        let mut wrong = best[last_step];
        for step in (0..=last_step).rev() {
            for (path, change) in [(&mut gold, 1), (&mut wrong, -1)] {
                let Path { previous, action, .. } = paths[*path];
                perceptron.update(task.shared_features(step).as_ref(), action, change);
                perceptron.update(task.features(step, &paths, previous).as_ref(), action, change);
                *path = previous;
            }
        }
    }
    perceptron.end_example();
}

/// All paths that were kept, and the best one after each step.
fn search<const N: usize, T: Task<N>, W: Copy + Into<i16>>(
    task: &T,
    weights: &Weights<W>,
    max_lag: i64,
    bonus: impl Fn(usize, &T::State, u8) -> i32,
) -> (Vec<Path<T::State>>, Vec<usize>) {
    let mut paths = Vec::with_capacity(1 + task.steps() * (T::BEAM + 1));
    paths.push(Path::default());
    let mut best = Vec::with_capacity(task.steps());
    let mut candidates: Vec<(i64, usize, u8)> = Vec::with_capacity(T::BEAM + 1);
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for step in 0..task.steps() {
                let shared = weights.add([0; N], task.shared_features(step).as_ref());
                let mut to_beat = i64::MIN;
                for path in best.last().copied().unwrap_or_default()..paths.len() {
                    let scores = weights.add(shared, task.features(step, &paths, path).as_ref());
                    let Path { state, score, .. } = &paths[path];
                    let allowed = task.allowed(step, state);
                    for (gain, action) in scores.into_iter().zip(0_u8..) {
                        let score = score + i64::from(i32::from(gain) + bonus(step, state, action));
                        if score > to_beat && allowed >> action & 1 == 1 {
                            to_beat = keep_best(&mut candidates, (score, path, action), T::BEAM);
                        }
                    }
                }
                best.push(paths.len());
                let best_score = candidates[0].0;
                candidates.retain(|candidate| best_score - candidate.0 <= max_lag);
                for (score, previous, action) in candidates.drain(..) {
                    let state = task.advance(step, &paths, previous, action);
                    paths.push(Path { state, previous, action, score });
                }
            }
        },
    );
    (paths, best)
}

/// Inserts into a list sorted best first, and returns the score that a newcomer must now beat.
#[inline(always)]
fn keep_best(kept: &mut Vec<(i64, usize, u8)>, new: (i64, usize, u8), limit: usize) -> i64 {
    kept.truncate(limit - 1);
    let mut index = kept.len();
    kept.push(new);
    while index > 0 && kept[index - 1].0 < new.0 {
        kept[index] = kept[index - 1];
        index -= 1;
    }
    kept[index] = new;
    kept.get(limit - 1).map_or(i64::MIN, |last| last.0)
}

/// The mask that allows the first `count` actions, from 1 to 64.
pub(super) fn first_actions(count: usize) -> u64 {
    u64::MAX >> (64 - count)
}
