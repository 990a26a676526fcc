//! Finds the sentences that describe a class in other words than its name: "farmland" for
//! `agricultural`.
//!
//! A corpus that is about the classes has about as many sentences for each. So the sentences that
//! name no class are assigned by Sinkhorn scaling of their cosines with the classes' clips, and
//! most are *tied* to the classes whose names the corpus lacks.

use nn::kernels::{add_scaled, softmax};

use super::Class;
use crate::knowledge::ClassMatcher;

const SHARPNESS: f32 = 25.0;
/// The weight of a sentence's cosine with a class's name, beside that with its clips.
const NAME_SHARE: f32 = 0.6;
const STEPS: usize = 50;
/// A tied sentence's cosine with its class's clips must reach this quantile of the sentences that
/// name a class...
const POOR_FIT: f32 = 0.05;
/// ...or its cosine with the name must exceed this one: some classes' pictures match text poorly.
const NEAR_NAME: f32 = 0.75;

/// For each class, a cosine with each sentence.
pub(crate) struct ClassCosines {
    pub(crate) of_clips: Vec<Vec<f32>>,
    pub(crate) of_names: Vec<Vec<f32>>,
}

/// Whether a third of the sentences name a class. A corpus about other things is tied to none.
pub(crate) fn is_about_classes(matcher: &ClassMatcher, sentences: &[String]) -> bool {
    let naming = sentences.iter().filter(|sentence| !matcher.matches(sentence).fully.is_empty());
    3 * naming.count() >= sentences.len().max(1)
}

/// Whether a class's tied sentences so outnumber those with its name that they count as naming it.
pub(super) fn replace_the_name(tied: usize, by_name: usize) -> bool {
    tied >= 10 * by_name
}

/// Fills in each class's `tied`, from the user's own `sentences`.
pub(crate) fn tie(classes: &mut [Class], sentences: &[String], cosines: &ClassCosines) {
    let matcher = ClassMatcher::new(classes.iter().map(|class| &class.name.patterns));
    let (mut free, mut members) = (Vec::new(), Vec::new());
    let mut needs = vec![sentences.len() as f32 / classes.len() as f32; classes.len()];
    for (number, sentence) in sentences.iter().enumerate() {
        let named = matcher.matches(sentence);
        free.extend(named.all.is_empty().then_some(number));
        members.extend(named.only().map(|class| (class as usize, number)));
        for &class in &named.all {
            needs[class as usize] -= (named.all.len() as f32).recip();
        }
    }
    if members.is_empty() {
        return;
    }
    let quantile = |cosines: &[Vec<f32>], share: f32| {
        let mut own = Vec::from_iter(members.iter().map(|&(class, number)| cosines[class][number]));
        own.sort_by(f32::total_cmp);
        own[(share * own.len() as f32) as usize]
    };
    let ClassCosines { of_clips, of_names } = cosines;
    let (least_fit, near_name) = (quantile(of_clips, POOR_FIT), quantile(of_names, NEAR_NAME));
    let suits = |class: usize, number: usize| {
        of_clips[class][number] >= least_fit || of_names[class][number] > near_name
    };
    free.retain(|&number| (0..classes.len()).any(|class| suits(class, number)));
    let total: f32 = needs.iter().map(|need| need.max(1.0)).sum();
    needs.iter_mut().for_each(|need| *need = need.max(1.0) * free.len() as f32 / total);

    let shares = |number: usize, offsets: &[f32]| {
        let logit = |class: usize| {
            let cosine = of_clips[class][number] + NAME_SHARE * of_names[class][number];
            SHARPNESS * cosine + offsets[class]
        };
        let mut shares = Vec::from_iter((0..offsets.len()).map(logit));
        softmax(&mut shares);
        shares
    };
    let mut offsets = vec![0.0; classes.len()];
    for _ in 0..STEPS {
        let mut taken = vec![1e-9; classes.len()];
        free.iter().for_each(|&number| add_scaled(&mut taken, 1.0, &shares(number, &offsets)));
        for ((offset, need), taken) in offsets.iter_mut().zip(&needs).zip(taken) {
            *offset += (need / taken).ln();
        }
    }
    for number in free {
        let class = shares(number, &offsets).iter().position(|&share| share > 0.5);
        if let Some(class) = class.filter(|&class| suits(class, number)) {
            classes[class].tied.push(number as u32);
        }
    }
}
