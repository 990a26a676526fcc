//! When to stop, and which iteration to keep.

use super::RefineSettings;
use crate::job::IterationSummary;

/// Shares of named classes that differ by less, in points, count as equal.
const NAMING_TOLERANCE: f64 = 0.5;

/// Of the iterations whose held-out captions name their class most often, the earliest with the
/// highest validation CIDEr or, without references, MBR utility. Only the iterations of the latest
/// steering round count.
pub(crate) fn best_iteration(summaries: &[IterationSummary]) -> Option<usize> {
    let round = summaries.last()?.round;
    let rivals = summaries.iter().filter(|summary| summary.round == round);
    let most_named = rivals.clone().filter_map(|summary| summary.named).fold(0.0, f64::max);
    let names_enough = |named: f64| named > most_named - NAMING_TOLERANCE;
    let rivals = rivals.filter(|summary| summary.named.is_none_or(names_enough));
    let scored =
        rivals.filter_map(|own| Some((own.validation_cider.or(own.agreement)?, own.iteration)));
    scored.rev().max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, iteration)| iteration)
}

/// Captions never grow in number, so only a run without any can run out of new sentences.
pub(crate) fn reason_to_stop(
    summaries: &[IterationSummary],
    settings: &RefineSettings,
    has_captions: bool,
) -> Option<String> {
    let (last, best) = (summaries.last()?, best_iteration(summaries)?);
    if last.new_sentences == 0 && !has_captions {
        Some("no new pseudo sentence appeared".into())
    } else if last.iteration - best >= settings.patience {
        let kept = summaries.iter().find(|summary| summary.iteration == best)?;
        let names_fewer =
            kept.named.zip(last.named).is_some_and(|(kept, last)| last <= kept - NAMING_TOLERANCE);
        let reason = match last.validation_cider {
            _ if names_fewer => "fewer held-out captions named their class",
            Some(_) => "validation CIDEr stopped rising",
            None => "the captions' MBR utility stopped rising",
        };
        Some(reason.into())
    } else {
        (last.iteration >= settings.iterations)
            .then(|| format!("all {} iterations are done", last.iteration))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the second iteration on: (validation CIDEr, MBR utility, new sentences).
    fn decide(
        figures: &[(Option<f64>, f64, usize)],
        has_captions: bool,
    ) -> (Option<usize>, String) {
        let mut summaries = vec![IterationSummary { iteration: 1, ..Default::default() }];
        for (&(validation_cider, agreement, new_sentences), iteration) in figures.iter().zip(2..) {
            summaries.push(IterationSummary {
                iteration,
                validation_cider,
                agreement: Some(agreement),
                new_sentences,
                ..Default::default()
            });
        }
        let settings = RefineSettings { iterations: 5, patience: 2, ..Default::default() };
        let reason = reason_to_stop(&summaries, &settings, has_captions);
        (best_iteration(&summaries), reason.unwrap_or("goes on".into()))
    }

    #[test]
    fn utility_cannot_make_up_for_captions_that_name_the_wrong_class() {
        let figures = [(80.0, 10.0), (79.8, 20.0), (70.0, 30.0), (75.0, 40.0)];
        let summary = |((named, agreement), iteration)| IterationSummary {
            iteration,
            named: Some(named),
            agreement: Some(agreement),
            new_sentences: 9,
            ..Default::default()
        };
        let summaries = Vec::from_iter(figures.into_iter().zip(2..).map(summary));
        assert_eq!(best_iteration(&summaries), Some(3));
        let reason = reason_to_stop(&summaries, &RefineSettings::default(), false);
        assert_eq!(reason.unwrap(), "fewer held-out captions named their class");
    }

    #[test]
    fn each_rule_stops_in_its_own_case() {
        assert_eq!(decide(&[], false), (None, "goes on".into()));
        let spent = [(None, 1.0, 9), (None, 2.0, 0)];
        assert_eq!(decide(&spent, false), (Some(3), "no new pseudo sentence appeared".into()));
        assert_eq!(decide(&[(None, 1.0, 0), (None, 2.0, 0)], true), (Some(3), "goes on".into()));
        let falling = [(Some(3.0), 1.0, 9), (Some(3.0), 2.0, 9), (Some(2.0), 3.0, 9)];
        assert_eq!(decide(&falling[..2], false), (Some(2), "goes on".into()));
        assert_eq!(decide(&falling, false), (Some(2), "validation CIDEr stopped rising".into()));
        assert_eq!(
            decide(&[(None, 3.0, 9), (None, 2.0, 9), (None, 1.0, 9)], false),
            (Some(2), "the captions' MBR utility stopped rising".into())
        );
        let rising = [1.0, 2.0, 3.0, 4.0].map(|utility| (None, utility, 9));
        assert_eq!(decide(&rising, false), (Some(5), "all 5 iterations are done".into()));
    }
}
