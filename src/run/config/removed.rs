//! Settings that stored configs have, and that are now constants or follow from other settings.

use std::path::Path;

use serde_json::json;
use toml::de::{DeTable, DeValue};

use super::Settings;
use crate::{captioner, concepts, knowledge, retrieval, transfer, trees};

/// The removed settings to which a file gave values that no longer hold, and a warning for each.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Unheeded {
    pub(super) keys: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl Settings {
    /// The value that holds for a removed setting, as TOML. `None` for any other key.
    pub(super) fn fixed_value(&self, key: &str) -> Option<String> {
        let recipe = self.translator.recipe();
        let (of_concepts, concept_rate) = self.concepts.optimiser();
        let (of_refinement, decay) = self.refine.schedule();
        let number = |value: f32| value.to_string();
        let count = |value: usize| value.to_string();
        Some(match key {
            "graph.min_compound_count" => knowledge::MIN_COMPOUND_COUNT.to_string(),
            "graph.max_objects" => count(knowledge::MAX_OBJECTS),
            "graph.max_actions" => count(knowledge::MAX_ACTIONS),
            "graph.max_relations" => count(knowledge::MAX_RELATIONS),
            "links.negatives" => count(knowledge::NEGATIVES),
            "text.estimate" => true.to_string(),
            "text.floor" => number(retrieval::neighbours::HUBNESS_FLOOR),
            "text.nearest" => count(retrieval::RETRIEVED_BY_TEXT),
            "text.pool_share" => number(concepts::TEXT_SHARE),
            "text.label_share" => number(retrieval::LABEL_SHARE),
            "text.pool_trust" => number(retrieval::TEXT_TRUST),
            "concepts.actions" => count(self.concepts.actions()),
            "concepts.focus" => number(concepts::FOCUS),
            "concepts.label_bonus" => number(self.concepts.label_bonus()),
            "concepts.min_steps" => count(concepts::MIN_STEPS),
            "concepts.optimiser" => json!(of_concepts.algorithm).to_string(),
            "concepts.learning_rate" => number(concept_rate),
            "concepts.l2" => number(of_concepts.l2),
            "trees.roots" => count(trees::MAX_ROOTS),
            "trees.sharpness" => number(trees::SHARPNESS),
            "trees.link_weight" => number(1.0),
            "trees.unseen_links" => number(trees::UNSEEN_LINKS),
            "trees.pool" => count(retrieval::RETRIEVED_BY_CONCEPTS),
            "trees.fluency" => number(trees::FLUENCY),
            "captioner.words" => count(captioner::CORPUS_WORDS),
            "captioner.min_word_count" => captioner::MIN_WORD_COUNT.to_string(),
            "captioner.feature_dropout" => match self.captioner.encoder {
                captioner::EncoderKind::Gcn
                    if self.concepts.readout == concepts::Readout::Ranked =>
                {
                    number(self.captioner.dropout)
                }
                captioner::EncoderKind::Gcn => number(0.0),
                // It never reached this encoder, so its old default is as good as any value.
                captioner::EncoderKind::Streams => number(0.3),
            },
            "refine.learn_from_captions" => (self.refine.own_captions > 0).to_string(),
            "refine.decay" => number(decay),
            "refine.l2" => number(of_refinement.l2),
            "refine.clip" => number(of_refinement.clip),
            "mce.dropout" => number(self.mce.dropout()),
            "translator.subwords" => count(recipe.subwords),
            "translator.hidden" => count(recipe.sizes.hidden),
            "translator.heads" => count(recipe.sizes.heads),
            "translator.layers" => count(recipe.sizes.layers),
            "translator.dropout" => number(recipe.dropout),
            "translator.noise" => number(transfer::SLOT_NOISE),
            "translator.rebuilding" => number(transfer::DENOISED_PER_PAIR),
            "translator.learning_rate" => number(recipe.rates[0]),
            "translator.beam" => count(transfer::PIPELINE_BEAM),
            "injection.min_steps" => count(recipe.injection_steps),
            "injection.encoder_epochs" => count(recipe.encoder_epochs),
            "injection.adversarial" => number(transfer::ADVERSARIAL_WEIGHT),
            "injection.learning_rate" => number(recipe.rates[1]),
            "injection.decoder_rate" => number(recipe.rates[2]),
            "injection.draws" => count(self.injection.draws()),
            "injection.pool" => count(transfer::RETRIEVED_TARGETS),
            _ => return None,
        })
    }

    /// Keeps a warning for each removed setting that the file at `path` gave another value.
    pub(super) fn warn_of_removed(&mut self, given: &[(String, &str)], path: &Path) {
        if given.contains(&("refine.learn_from_captions".into(), "false")) {
            self.refine.own_captions = 0;
        }
        let warning = |(key, value): &(String, &str)| {
            let problem = conflict(key, value, &self.fixed_value(key)?)?;
            Some((key.clone(), format!("{} has {key} = {value}, but {problem}", path.display())))
        };
        let (keys, warnings) = given.iter().filter_map(warning).unzip();
        self.unheeded = Unheeded { keys, warnings };
    }
}

/// Takes the removed settings out of the parsed `text`, each with its value as it is written.
pub(super) fn take<'a>(table: &mut DeTable, text: &'a str) -> Vec<(String, &'a str)> {
    let (defaults, mut taken) = (Settings::default(), Vec::new());
    for (section, settings) in table.iter_mut() {
        let DeValue::Table(settings) = settings.get_mut() else { continue };
        for name in Vec::from_iter(settings.keys().map(|name| name.get_ref().to_string())) {
            let key = format!("{}.{name}", section.get_ref());
            if defaults.fixed_value(&key).is_some() {
                let removed = settings.remove(name.as_str());
                taken.extend(removed.map(|value| (key, &text[value.span()])));
            }
        }
    }
    taken
}

/// What to tell a user who gives a removed setting another value than the `fixed` one.
pub(super) fn conflict(key: &str, given: &str, fixed: &str) -> Option<String> {
    let plain = |value: &str| value.replace(['"', '\'', '_'], "");
    let is_same = plain(given) == plain(fixed)
        || plain(given).parse::<f32>().is_ok_and(|given| fixed.parse() == Ok(given));
    (!is_same).then(|| format!("{key} is no longer a setting, and {fixed} is used"))
}
