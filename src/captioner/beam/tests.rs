use nn::testing::{assert_same_on_a_gpu, device, reference_tensor};

use super::*;

/// For each clip, the probabilities of the next word given the last.
struct Bigrams(Vec<[[f32; 4]; 4]>);

impl Stepper for Bigrams {
    fn device(&self) -> Device {
        Device::Cpu
    }

    fn step(&mut self, _: &Tensor, words: &Tensor, clips: &[u32]) -> Result<Tensor> {
        let rows = words.to_vec1::<u32>()?.into_iter().zip(clips);
        let logits =
            rows.flat_map(|(word, &clip)| self.0[clip as usize][word as usize].map(f32::ln));
        Ok(Tensor::from_vec(logits.collect(), ((), 4), &Device::Cpu)?)
    }
}

/// Searches with one table of bigrams for each clip. Any word can end a sentence.
fn decode(tables: &[[[f32; 4]; 4]], settings: &Search, guide: Guide) -> Vec<Vec<Found<Vec<u32>>>> {
    let rules = Rules::of_words(settings, vec![true; 4]);
    search(&mut Bigrams(tables.to_vec()), tables.len(), settings, &rules, guide).unwrap()
}

/// Word 2 is the likelier start, but word 3 the likelier sentence.
const GARDEN_PATH: [[f32; 4]; 4] =
    [[0.3, 0.3, 0.25, 0.15], [0.25; 4], [0.4, 0.0, 0.3, 0.3], [0.98, 0.0, 0.01, 0.01]];
const ENDLESS: [[f32; 4]; 4] = [[1e-9, 0.0, 0.6, 0.4]; 4];

fn found(tables: &[[[f32; 4]; 4]], beam: usize) -> Vec<Vec<u32>> {
    let settings = Search { beam, max_words: 3, length_penalty: 0.0, ..Default::default() };
    let clips = decode(tables, &settings, Guide::NONE);
    clips.into_iter().map(|mut sentences| sentences.remove(0).words).collect()
}

#[test]
fn a_beam_finds_what_greed_misses_and_never_writes_nothing_or_unknown() {
    assert_eq!(found(&[GARDEN_PATH], 1), [[2]]);
    assert_eq!(found(&[GARDEN_PATH], 2), [[3]]);
}

#[test]
fn a_beam_wider_than_the_vocabulary_or_without_an_end_still_gives_a_caption() {
    assert_eq!(found(&[GARDEN_PATH], 50), [[3]]);
    assert_eq!(found(&[ENDLESS, GARDEN_PATH, ENDLESS], 2), [vec![2, 2, 2], vec![3], vec![2, 2, 2]]);
}

#[test]
fn a_sentence_of_the_greatest_length_can_end() {
    let two_words = [[0.0, 0.0, 1.0, 0.0], [0.25; 4], [0.1, 0.0, 0.0, 0.9], [1.0, 0.0, 0.0, 0.0]];
    let settings = Search { max_words: 2, beam: 5, ..Default::default() };
    let found = decode(&[two_words], &settings, Guide::NONE);
    assert_eq!(found[0][0].words, [2, 3]);
    assert!((found[0][0].log_probability - 0.9_f32.ln()).abs() < 1e-6);
}

#[test]
fn a_word_that_is_not_permitted_is_never_written_for_that_clip() {
    let settings = Search { beam: 4, max_words: 3, ..Default::default() };
    let guide = Guide { permits: Some(&|clip, _, word| (clip, word) != (1, 3)), ..Guide::NONE };
    let found = decode(&[GARDEN_PATH; 2], &settings, guide);
    let has_it = |clip: &Vec<Found<Vec<u32>>>| clip.iter().any(|found| found.words.contains(&3));
    assert_eq!(found.iter().map(has_it).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_bonus_chooses_among_what_was_found_and_a_guided_search_finds_more() {
    let best = |guided, beam| {
        let settings = Search { beam, guided, max_words: 3, ..Default::default() };
        let bonus = |clip, words: &[u32], _| 9.0 * f32::from(clip == 1 && words[0] == 3);
        let found = decode(&[ENDLESS; 2], &settings, Guide { bonus: &bonus, ..Guide::NONE });
        found.iter().map(|clip| clip[0].words[0]).collect::<Vec<_>>()
    };
    assert_eq!([best(false, 1), best(false, 8), best(true, 1)], [[2, 2], [2, 3], [2, 3]]);
}

#[test]
fn every_sentence_keeps_to_the_limits_and_none_is_left_hanging() {
    for (min_words, max_words, beam) in [(1, 1, 1), (2, 2, 3), (3, 6, 1), (3, 6, 8)] {
        let settings = Search { min_words, max_words, beam, ..Default::default() };
        let mut tables = Bigrams(vec![GARDEN_PATH, ENDLESS]);
        let rules = Rules::of_words(&settings, vec![true, true, false, true]);
        for clip in search(&mut tables, 2, &settings, &rules, Guide::NONE).unwrap() {
            assert!((1..=beam).contains(&clip.len()));
            for Found { words, .. } in clip {
                assert!((min_words..=max_words).contains(&words.len()), "{words:?}");
                assert_eq!(words.last(), Some(&3));
            }
        }
    }
}

/// A row's logits depend on its clip and on all its words.
struct Mixer {
    table: Tensor,
    state: Option<Tensor>,
}

impl Stepper for Mixer {
    fn device(&self) -> Device {
        device()
    }

    fn step(&mut self, parents: &Tensor, words: &Tensor, clips: &[u32]) -> Result<Tensor> {
        let last = match &self.state {
            Some(state) => (state.index_select(parents, 0)? * 0.4)?,
            None => nn::rows(&self.table, clips)?,
        };
        Ok((&*self.state.insert((last + self.table.index_select(words, 0)?)?) * 9.0)?)
    }
}

#[test]
fn a_gpu_finds_the_same_sentences_under_every_rule_and_with_a_guide() {
    // In the last case, five subwords must fill a long sentence, and the beam is wider than five.
    for (words, beam, least, most, word_limits) in [
        (41, 1, 1, 4, None),
        (41, 5, 3, 12, None),
        (41, 3, 1, 20, Some((2, 4))),
        (5, 7, 1, 30, Some((9, 12))),
    ] {
        let subwords = word_limits.map(|(least_words, most_words)| SubwordRules {
            starts_word: (0..words).map(|word| word % 2 == 0).collect(),
            least_words,
            most_words,
        });
        let rules =
            Rules { can_end: (0..words).map(|word| word % 3 > 0).collect(), least, most, subwords };
        // So much is banned that the first shortlists are too short.
        let bonus = |clip, words: &[u32], _| (words.iter().sum::<u32>() as f32 + clip as f32).sin();
        let permits = |clip, _: &[u32], word| words == 5 || (word + clip as u32) % 4 == 2;
        let guide = Guide { bonus: &bonus, permits: Some(&permits) };
        for (guided, guide) in [(false, Guide::NONE), (false, guide), (true, guide)] {
            let settings = Search { beam, guided, ..Default::default() };
            assert_same_on_a_gpu(|| {
                let mut mixer =
                    Mixer { table: reference_tensor("table", &[words, words]), state: None };
                let found = search(&mut mixer, 3, &settings, &rules, guide).unwrap();
                let numbers = |found: Found<Vec<u32>>| {
                    found
                        .words
                        .iter()
                        .map(|&word| word as f32)
                        .chain([found.log_probability])
                        .collect()
                };
                found.into_iter().flatten().map(numbers).collect()
            });
        }
    }
}

#[test]
fn sentences_that_begin_alike_are_forced_as_each_would_be_alone_also_on_a_gpu() {
    let sentences = [
        (0, vec![2, 3, 4]),
        (0, vec![5, 3, 4, 6, 2]),
        (0, vec![2, 3]),
        (0, vec![2, 6, 4]),
        (0, vec![2, 3, 4]),
        (2, vec![2, 3, 4]),
        (2, vec![]),
    ];
    assert_same_on_a_gpu(|| {
        let mixer = || Mixer { table: reference_tensor("table", &[7, 7]), state: None };
        let alone = |(clip, words): &(u32, Vec<u32>)| -> f32 {
            let (mut mixer, path) = (mixer(), [&[BOUNDARY], &words[..], &[BOUNDARY]].concat());
            let of_step = |pair: &[u32]| {
                let read = |rows: Vec<&[f32]>| rows[0][pair[1] as usize] - normaliser(rows[0]);
                with_logits(&mut mixer, &[0], &pair[..1], &[*clip], read).unwrap()
            };
            path.windows(2).map(of_step).sum()
        };
        let together = force_decode(&mut mixer(), &sentences).unwrap();
        assert_eq!(together, sentences.each_ref().map(alone));
        vec![together]
    });
}
