//! Caption metrics that agree with coco-caption: BLEU, METEOR, ROUGE-L and CIDEr-D.

mod bleu;
mod cider;
mod meteor;
mod ngrams;
mod pairing;
mod rouge;
mod scene_graph;
mod specificity;
mod tokenizer;
mod treebank_rules;

use std::collections::BTreeMap;
use std::path::PathBuf;

use base::{Error, Result};
use english::language::Language;
use english::syntax::Parser;
use rayon::prelude::*;
use serde::Serialize;

use self::cider::DocumentFrequencies;
use self::meteor::Meteor;
use self::ngrams::{Clip, Vocabulary, WordId};
use self::pairing::Pairing;
pub use self::scene_graph::SceneGraphScores;
pub use self::specificity::Specificity;
use self::tokenizer::INNER_SPACE;
pub use self::tokenizer::tokenize;

/// Settings for [`score`].
#[derive(Default, Clone, Debug)]
#[non_exhaustive]
pub struct ScoreOptions {
    /// The captions' language, as `de` or `zh`. If `None`, English.
    pub language: Option<String>,
    /// A METEOR 1.5 or pycocoevalcap folder, for METEOR's paraphrases and function words.
    pub meteor_data: Option<PathBuf>,
    /// WordNet 3.0's folder. If `None`, `$WNSEARCHDIR` and `/usr/share/wordnet` are tried.
    pub wordnet: Option<PathBuf>,
    /// Score only the clips that have both a caption and references, instead of refusing.
    pub allow_missing: bool,
    /// Sentences, each one document, that give CIDEr's frequencies instead of the references.
    pub frequencies_from: Option<Vec<String>>,
    /// Also parse the sentences, which must be English, and compare their scene graphs.
    pub scene_graph: bool,
}

/// The scores of a set of captions, × 100 as papers print them.
#[derive(Serialize, Clone, Debug)]
#[non_exhaustive]
pub struct Scores {
    /// Corpus BLEU on single words.
    pub bleu1: f64,
    /// Corpus BLEU on n-grams of up to two words.
    pub bleu2: f64,
    /// Corpus BLEU on n-grams of up to three words.
    pub bleu3: f64,
    /// Corpus BLEU on n-grams of up to four words.
    pub bleu4: f64,
    /// METEOR 1.5 on the summed statistics, which is not the mean over clips.
    pub meteor: f64,
    /// The mean ROUGE-L.
    pub rouge_l: f64,
    /// The mean CIDEr-D, from 0 to 1,000.
    pub cider: f64,
    /// How often a caption finds its own clip by the references. A vague one seldom does.
    pub specificity: Specificity,
    /// If [`ScoreOptions::scene_graph`] asked for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scene_graph: Option<SceneGraphScores>,
    /// How many clips were scored.
    pub clips: usize,
    /// Those of `exact`, `stem`, `synonym` and `paraphrase` that were used. Papers use all four.
    pub meteor_matchers: Vec<String>,
    /// What a reader must know before comparing these numbers with others.
    pub notes: Vec<String>,
    /// Each clip's scores, by id.
    #[serde(skip)]
    pub per_clip: BTreeMap<String, ClipScores>,
}

/// The scores of one caption, × 100.
#[derive(Serialize, Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClipScores {
    /// METEOR 1.5 against the best reference.
    pub meteor: f64,
    /// ROUGE-L.
    pub rouge_l: f64,
    /// CIDEr-D.
    pub cider: f64,
}

/// Scores each clip's caption against its references. `parser` is called only for scene graphs.
pub fn score(
    hypotheses: &BTreeMap<String, String>,
    references: &BTreeMap<String, Vec<String>>,
    options: &ScoreOptions,
    parser: fn() -> &'static Parser,
) -> Result<Scores> {
    let language = &options.language.as_deref().map_or(Ok(Language::english()), str::parse)?;
    if options.scene_graph && !language.is_english() {
        let problem = format!("scene graphs need a parser, and there is none for {language}");
        return Err(Error::Invalid(format!("{problem}; leave out --scene-graph")));
    }
    let Pairing { ids, clips: tokens, mut notes } =
        pairing::pair(hypotheses, references, language, options.allow_missing)?;
    let Overlap { bleu: [bleu1, bleu2, bleu3, bleu4], rouge_l, cider } =
        Overlap::of(&tokens, language, options.frequencies_from.as_deref())?;
    notes.extend(cider_note(options, tokens.len()));
    let meteor =
        Meteor::load(language, options.meteor_data.as_deref(), options.wordnet.as_deref())?;
    let (corpus_meteor, clip_meteor) = meteor.score(&tokens)?;
    notes.extend(meteor.note());

    let clip_scores = (0..ids.len()).map(|index| ClipScores {
        meteor: 100.0 * clip_meteor[index],
        rouge_l: 100.0 * rouge_l[index],
        cider: 100.0 * cider[index],
    });
    let texts = Vec::from_iter(ids.iter().map(|&id| (&hypotheses[id], &references[id])));
    Ok(Scores {
        bleu1,
        bleu2,
        bleu3,
        bleu4,
        meteor: 100.0 * corpus_meteor,
        rouge_l: 100.0 * mean(&rouge_l),
        cider: 100.0 * mean(&cider),
        specificity: specificity::score(&texts, language),
        scene_graph: options.scene_graph.then(|| scene_graph::score(&tokens, parser())),
        clips: tokens.len(),
        meteor_matchers: meteor.matcher_names(),
        notes,
        per_clip: ids.into_iter().map(String::from).zip(clip_scores).collect(),
    })
}

/// The metrics that only count shared words: the corpus's BLEU × 100, and the others by clip.
struct Overlap {
    bleu: [f64; 4],
    rouge_l: Vec<f64>,
    cider: Vec<f64>,
}

impl Overlap {
    fn of(
        tokens: &[Clip<Vec<String>>],
        language: &Language,
        frequencies_from: Option<&[String]>,
    ) -> Result<Self> {
        let mut vocabulary = Vocabulary::default();
        let clips = encode_for_ngrams(tokens, &mut vocabulary);
        let rouge_l = || {
            let of_clip = |(tokens, clip): (&Clip<Vec<String>>, &Clip<Vec<WordId>>)| {
                // The shared word ids can be reused unless a token was split for the n-grams.
                if tokens.sentences().map(Vec::len).eq(clip.sentences().map(Vec::len)) {
                    return rouge::rouge_l(clip);
                }
                let mut whole_tokens = Vocabulary::default();
                rouge::rouge_l(&tokens.map(|sentence| whole_tokens.encode(sentence)))
            };
            tokens.par_iter().zip(&clips).map(of_clip).collect()
        };
        let cider = || {
            let frequencies = match frequencies_from {
                Some(sentences) => supplied_frequencies(sentences, language, &mut vocabulary)?,
                None => DocumentFrequencies::of_references(&clips),
            };
            Ok::<_, Error>(frequencies.cider(&clips))
        };
        let bleu = || bleu::bleu(&clips).map(|score| 100.0 * score);
        let (cider, (bleu, rouge_l)) = rayon::join(cider, || rayon::join(bleu, rouge_l));
        Ok(Self { bleu, rouge_l, cider: cider? })
    }
}

/// BLEU-1, BLEU-4, ROUGE-L and CIDEr as [`score`] finds them, without METEOR.
pub fn without_meteor(
    hypotheses: &BTreeMap<String, String>,
    references: &BTreeMap<String, Vec<String>>,
) -> Result<[f64; 4]> {
    let language = &Language::english();
    let tokens = pairing::pair(hypotheses, references, language, false)?.clips;
    let Overlap { bleu, rouge_l, cider } = Overlap::of(&tokens, language, None)?;
    Ok([bleu[0], bleu[3], 100.0 * mean(&rouge_l), 100.0 * mean(&cider)])
}

fn tokens_of(text: &str, language: &Language) -> Vec<String> {
    tokenize(&language.segmented(text))
}

/// A sentence's words as they are scored, with spaces between.
pub fn words_of(text: &str, language: &Language) -> String {
    tokens_of(text, language).join(" ")
}

/// CIDEr-D × 100 alone, for validation during training. `references[i]` are `hypotheses[i]`'s.
pub fn cider(hypotheses: &[String], references: &[Vec<String>], language: &Language) -> f64 {
    let clips = hypotheses.par_iter().zip(references).map(|(hypothesis, references)| {
        let clip = Clip { hypothesis, references: references.iter().collect() };
        clip.map(|text| tokens_of(text, language))
    });
    let tokens: Vec<_> = clips.collect();
    let clips = encode_for_ngrams(&tokens, &mut Vocabulary::default());
    100.0 * mean(&DocumentFrequencies::of_references(&clips).cider(&clips))
}

fn supplied_frequencies(
    sentences: &[String],
    language: &Language,
    vocabulary: &mut Vocabulary,
) -> Result<DocumentFrequencies> {
    if let count @ 0..2 = sentences.len() {
        let problem = "CIDEr's frequencies need at least two sentences";
        return Err(Error::Invalid(format!("{problem}, and --frequencies-from gave {count}")));
    }
    let encode = |text: &String| vocabulary.encode(ngram_words(&tokens_of(text, language)));
    Ok(DocumentFrequencies::of_sentences(&Vec::from_iter(sentences.iter().map(encode))))
}

fn cider_note(options: &ScoreOptions, clips: usize) -> Option<String> {
    let Some(count) = options.frequencies_from.as_ref().map(Vec::len) else {
        let note = "CIDEr is 0 by definition for one clip, as it weighs n-grams by their rarity \
                    among clips. Take frequencies from a corpus with --frequencies-from FILE.";
        return (clips == 1).then(|| note.into());
    };
    let origin = format!("CIDEr's document frequencies come from {count} supplied sentences");
    Some(format!("{origin}; papers take them from the references."))
}

fn encode_for_ngrams(
    clips: &[Clip<Vec<String>>],
    vocabulary: &mut Vocabulary,
) -> Vec<Clip<Vec<WordId>>> {
    let mut encode = |tokens: &Vec<String>| match tokens.iter().all(|token| token.is_ascii()) {
        true => vocabulary.encode(tokens),
        false => vocabulary.encode(ngram_words(tokens)),
    };
    clips.iter().map(|clip| clip.map(&mut encode)).collect()
}

/// In coco-caption `1 1/2` is two words for BLEU and CIDEr, and one for ROUGE-L.
fn ngram_words(tokens: &[String]) -> impl Iterator<Item = &str> {
    tokens.iter().flat_map(|token| token.split(INNER_SPACE))
}

fn mean(values: &[f64]) -> f64 {
    if values.is_empty() { 0.0 } else { values.iter().sum::<f64>() / values.len() as f64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mixed_fraction_is_two_words_for_bleu_and_one_for_rouge() {
        let clip = Clip { hypothesis: "add 1 1/2", references: vec!["add 1 cup"] };
        let overlap = Overlap::of(&[clip.map(|text| tokenize(text))], &Language::english(), None);
        let Overlap { bleu, rouge_l, .. } = overlap.unwrap();
        assert!((bleu[0] - 200.0 / 3.0).abs() < 1e-6);
        // P = 1/2 and R = 1/3.
        assert!((rouge_l[0] - 2.44 / 6.0 / (1.0 / 3.0 + 0.72)).abs() < 1e-12);
    }

    #[test]
    fn validation_cider_takes_raw_sentences() {
        let references = [vec!["a dog runs home".to_owned()], vec!["two cats sleep".to_owned()]];
        let hypotheses = ["A dog runs home.".to_owned(), String::new()];
        assert!((cider(&hypotheses, &references, &Language::english()) - 500.0).abs() < 1e-9);
        assert_eq!(cider(&[], &[], &Language::english()), 0.0);
    }
}
