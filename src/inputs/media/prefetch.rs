//! Work done ahead on other threads, in order and in bounded memory.

use std::sync::mpsc::sync_channel;

use crate::job::cancel;

/// Gives `consume` the result of `make` for each item in turn. Each of `workers` threads keeps
/// at most `ahead` results waiting, and stops once `consume` returns.
pub(crate) fn prefetched<T: Sync, U: Send, R>(
    items: &[T],
    workers: usize,
    ahead: usize,
    make: impl Fn(&T) -> U + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = U>) -> R,
) -> R {
    let make = cancel::inherited(make);
    std::thread::scope(|scope| {
        let start = |worker: usize| {
            let ((sender, receiver), make) = (sync_channel(ahead), &make);
            let mut own = items.iter().skip(worker).step_by(workers);
            scope.spawn(move || own.try_for_each(|item| sender.send(make(item)).ok()));
            receiver
        };
        let receivers: Vec<_> = (0..workers).map(start).collect();
        consume(&mut receivers.iter().cycle().map_while(|receiver| receiver.recv().ok()))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn results_keep_their_order_and_work_stops_with_the_consumer() {
        let (items, made): (Vec<usize>, _) = ((0..100).collect(), AtomicUsize::new(0));
        let all = prefetched(&items, 3, 1, |&item| item, |results| results.collect::<Vec<_>>());
        assert_eq!(all, items);
        let count = |_: &usize| made.fetch_add(1, Ordering::Relaxed);
        prefetched(&items, 3, 1, count, |results| results.next());
        assert!(made.into_inner() <= 1 + 3 * 2);
    }
}
