//! The parser as a whole.

use std::path::Path;
use std::sync::LazyLock;

use base::random::stream;
use rand::Rng;
use rand::seq::IndexedRandom;

use super::accuracy::Accuracy;
use super::weights::hash_bytes;
use super::*;
use crate::syntax::{Link, clauses, parse_conllu};

static SHIPPED: LazyLock<Parser> = LazyLock::new(|| {
    Parser::from_bytes(include_bytes!("../../../../../kg/parser.en.bin")).unwrap()
});

fn read(conllu: &str) -> Vec<Sentence> {
    let mut sentences = Vec::new();
    parse_conllu(Path::new("test"), conllu, |sentence| sentences.push(sentence)).unwrap();
    sentences
}

/// `words` holds `form/lemma/UPOS/XPOS/head/relation` for each word.
pub(super) fn tree(words: &str) -> Sentence {
    let line = |(word, id): (&str, usize)| {
        let columns: Vec<&str> = word.split('/').collect();
        format!("{id}\t{}\t_\t{}\t_\t_\n", columns[..4].join("\t"), columns[4..].join("\t"))
    };
    read(&words.split(' ').zip(1..).map(line).collect::<String>()).remove(0)
}

fn test_captions() -> Vec<Sentence> {
    read(include_str!("../../../../../kg/captions-test.en.conllu"))
}

fn small_model(treebank: &[Sentence], seed: u64) -> Vec<u8> {
    let trees: Vec<&[Token]> = treebank.iter().map(|sentence| &sentence.tokens[..]).collect();
    training::train(&trees, &[], seed, &mut |_, _| {}).to_bytes()
}

/// The reader refuses cycles and heads out of range, so this also checks that there is a tree.
#[track_caller]
fn check_round_trip(sentence: Sentence) {
    let mut conllu = String::new();
    sentence.write_conllu(&mut conllu);
    if sentence.tokens.is_empty() {
        return assert_eq!(conllu, "");
    }
    assert_eq!(sentence.tokens.iter().filter(|token| token.head.is_none()).count(), 1, "{conllu}");
    assert!(sentence.tokens.iter().all(|token| token.head.is_none() == (token.relation == "root")));
    assert_eq!(read(&conllu), [sentence]);
}

#[test]
fn a_sentence_is_printed_as_conllu() {
    let mut conllu = String::new();
    SHIPPED.parse(" Ann’s dogs\tare\nbarking.").write_conllu(&mut conllu);
    let expected = "# text = Ann’s dogs are barking.\n\
                    1\tAnn\tAnn\tPROPN\tNNP\t_\t3\tnmod:poss\t_\tSpaceAfter=No\n\
                    2\t’s\t's\tPART\tPOS\t_\t1\tcase\t_\t_\n\
                    3\tdogs\tdog\tNOUN\tNNS\t_\t5\tnsubj\t_\t_\n\
                    4\tare\tbe\tAUX\tVBP\t_\t5\taux\t_\t_\n\
                    5\tbarking\tbark\tVERB\tVBG\t_\t0\troot\t_\tSpaceAfter=No\n\
                    6\t.\t.\tPUNCT\t.\t_\t5\tpunct\t_\t_\n\n";
    assert_eq!(conllu, expected);
    assert_eq!(SHIPPED.parse(" \t\0\u{feff}"), Sentence::default());
}

#[test]
fn any_text_gives_a_tree_that_is_read_back() {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        " ", " ", " ", "\t", "\r\n", "\0", "\u{85}", "\u{2028}", "\u{feff}", "\u{301}", ".", "-",
        "_", "#", "=", "'", "’", "\"", "!", "a", "I", "s", "ing", "ied", "ies", "men", "n't", "is",
        "www.", "Dr", "9", "İ", "ß", "é", "犬", "🙂",
    ];
    let parser = &*SHIPPED;
    let mut generator = stream(0, "texts", 0);
    for _ in 0..1000 {
        let pieces: Vec<String> = (0..generator.random_range(0..20))
            .map(|_| match generator.random_range(0..6) {
                0 => generator.random::<char>().to_string(),
                _ => PIECES.choose(&mut generator).unwrap().to_string(),
            })
            .collect();
        let text = pieces.concat();
        let sentence = parser.parse(&text);
        let forms: String = sentence.tokens.iter().map(|token| token.form.as_str()).collect();
        assert_eq!(forms, on_one_line(&text).replace(' ', ""));
        check_round_trip(sentence);
        check_round_trip(parser.parse_words(&pieces.iter().map(|p| &**p).collect::<Vec<_>>()));
        let visible = |text: &str| text.replace(char::is_whitespace, "");
        assert_eq!(visible(&split_sentences(&text).concat()), visible(&text));
        for tag in ["NNS", "NNPS", "VBG", "VBD", "JJS"] {
            assert_eq!(parser.lemma(&text, tag).is_empty(), text.is_empty());
        }
    }
}

#[test]
fn lemmas_are_found_for_words_in_and_out_of_the_treebank() {
    for (tag, pairs) in [
        ("VBG", "juggling>juggle chopping>chop skiing>ski singing>sing riding>ride lying>lie"),
        ("VBG", "being>be Dancing>dance vlogging>vlog deep-frying>deep-fry waddling>waddle"),
        ("VBZ", "dribbles>dribble is>be goes>go has>have fries>fry leaves>leave focuses>focus"),
        ("VBN", "shown>show sung>sing dressed>dress sliced>slice"),
        ("NNS", "knives>knife slices>slice carrots>carrot leaves>leaf women>woman buses>bus"),
        ("NNS", "tomatoes>tomato shoes>shoe cookies>cookie push-ups>push-up glasses>glass"),
        ("NN", "building>building glass>glass"),
        ("NNPS", "Americans>American"),
    ] {
        for (word, lemma) in pairs.split(' ').filter_map(|pair| pair.split_once('>')) {
            assert_eq!(SHIPPED.lemma(word, tag), lemma);
        }
    }
}

#[test]
fn captions_give_their_clauses() {
    let links = |links: &[Link]| -> String {
        links.iter().map(|link| format!(" {}:{}", link.relation, link.tail.lemma)).collect()
    };
    for (caption, expected) in [
        ("a man playing guitar on a stage", "man play object:guitar on:stage"),
        ("three cats in a basket", "cat in:basket"),
        ("a woman slices onions", "woman slice object:onion"),
        ("a girl dances", "girl dance"),
        ("man riding bike", "man ride object:bike"),
        ("there is a man cooking", "man cook"),
        ("cartoon characters are talking", "character talk"),
        ("A boy picks up the ball and dribbles.", "boy pick up object:ball; boy dribble"),
        ("a penguin waddles across the ice", "penguin waddle across:ice"),
    ] {
        let found = clauses(&SHIPPED.parse(caption)).into_iter().map(|clause| {
            let subject = clause.subject.unwrap();
            let verb = clause.verb.map_or(String::new(), |verb| format!(" {}", verb.lemma));
            subject.lemma + &links(&subject.links) + &verb + &links(&clause.links)
        });
        assert_eq!(found.collect::<Vec<_>>().join("; "), expected);
    }
}

#[test]
fn held_out_captions_are_parsed_well() {
    let found = SHIPPED.evaluate(&test_captions());
    assert!(found.tags > 97.0 && found.lemmas > 98.0, "{found:?}");
    assert!(found.uas > 95.0 && found.las > 94.0, "{found:?}");
}

#[test]
fn accuracy_counts_each_column() {
    let gold = tree(
        "the/the/DET/DT/2/det dogs/dogs/NOUN/NNS/4/nsubj:pass are/be/VERB/VBP/4/aux \
         barking/bark/VERB/VBG/0/root ././PUNCT/./3/punct",
    );
    let expected = Accuracy { words: 5, tags: 80.0, lemmas: 80.0, uas: 80.0, las: 60.0 };
    assert_eq!(SHIPPED.evaluate(&[gold]), expected);
}

#[test]
fn a_small_model_fits_its_sentences_and_repeats_from_its_seed() {
    let treebank = &test_captions()[..6];
    let bytes = small_model(treebank, 0);
    let parser = Parser::from_bytes(&bytes).unwrap();
    let Accuracy { tags, lemmas, uas, las, .. } = parser.evaluate(treebank);
    assert_eq!([tags, lemmas, uas, las], [100.0; 4]);
    assert!(parser.to_bytes() == bytes && small_model(treebank, 0) == bytes);
    assert!(small_model(treebank, 1) != bytes);
}

#[test]
fn odd_trees_are_trained_on_or_refused() {
    let many_tags: Vec<String> = (0..70).map(|n| format!("w/w/U{n}/X{n}/{n}/r{n}")).collect();
    let treebank = [
        tree("a/a/X/X/3/dep b/b/X/X/4/dep c/c/X/X/0/root d/d/X/X/3/dep e/e/X/X/0/root"),
        tree("!/!/PUNCT/HYPH/0/root"),
        tree(&many_tags.join(" ")),
    ];
    check_round_trip(Parser::from_bytes(&small_model(&treebank, 0)).unwrap().parse("a w b"));
    for treebank in [&[][..], &[tree("a/a/_/_/2/_ b/b/_/_/0/_")]] {
        let message = train_parser(treebank, &[], 0, &mut |_, _| {}).unwrap_err().to_string();
        assert!(message.starts_with("the treebank has no sentence"), "{message}");
    }
}

#[test]
fn damaged_bytes_are_refused() {
    let bytes = small_model(&test_captions()[..1], 0);
    for index in (0..100).chain([bytes.len() / 2, bytes.len() - 9]) {
        let mut changed = bytes.clone();
        changed[index] ^= 0x10;
        assert!(Parser::from_bytes(&changed).is_none());
        let mut short = bytes[..index].to_vec();
        assert!(Parser::from_bytes(&short).is_none());
        short.extend(hash_bytes(&short).to_le_bytes());
        assert!(Parser::from_bytes(&short).is_none());
    }
}
