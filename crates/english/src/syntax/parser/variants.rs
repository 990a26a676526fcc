//! Rewrites trees so that they look like captions, which a treebank of web text has few of.

use crate::grammar::third_person;
use crate::syntax::conllu::Token;

/// The most words in a phrase that is cut out to stand alone.
const MAX_FRAGMENT_WORDS: usize = 16;

pub(super) fn root(tokens: &[Token]) -> Option<usize> {
    tokens.iter().position(|token| token.head.is_none())
}

pub(super) fn children(tokens: &[Token], head: usize) -> impl Iterator<Item = usize> {
    (0..tokens.len()).filter(move |&word| tokens[word].head == Some(head))
}

pub(super) fn child(tokens: &[Token], head: usize, relation: &str) -> Option<usize> {
    children(tokens, head).find(|&word| tokens[word].relation == relation)
}

fn path_to_root(tokens: &[Token], word: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(word), |&word| tokens[word].head)
}

/// The words under `head` and itself, in order.
pub(super) fn subtree(tokens: &[Token], head: usize) -> Vec<usize> {
    (0..tokens.len()).filter(|&word| path_to_root(tokens, word).any(|up| up == head)).collect()
}

/// The tokens at the sorted indices `kept`. One that loses its head is attached to its nearest
/// kept ancestor.
pub(super) fn select(tokens: &[Token], kept: &[usize]) -> Vec<Token> {
    let select = |&word: &usize| {
        let head = path_to_root(tokens, word).skip(1).find_map(|up| kept.binary_search(&up).ok());
        Token { head, ..tokens[word].clone() }
    };
    kept.iter().map(select).collect()
}

fn without(tokens: &[Token], is_dropped: impl Fn(usize) -> bool) -> Vec<Token> {
    select(tokens, &(0..tokens.len()).filter(|&word| !is_dropped(word)).collect::<Vec<_>>())
}

/// In lower case and with no punctuation or apostrophes, and with "t - shirt" as one word.
pub(super) fn plain(tokens: &[Token]) -> Vec<Token> {
    let mut tokens = tokens.to_vec();
    let mut is_dropped: Vec<bool> =
        tokens.iter().map(|token| token.universal_tag == "PUNCT").collect();
    for hyphen in 1..tokens.len().saturating_sub(1) {
        let (first, second) = (hyphen - 1, hyphen + 1);
        let (head, part) =
            if tokens[first].head == Some(second) { (second, first) } else { (first, second) };
        if tokens[hyphen].treebank_tag == "HYPH" && tokens[part].head == Some(head) {
            tokens[head].form = format!("{}-{}", tokens[first].form, tokens[second].form);
            is_dropped[part] = true;
        }
    }
    for token in &mut tokens {
        token.form = token.form.to_lowercase().replace(['\'', '’'], "");
    }
    without(&tokens, |word| is_dropped[word] || tokens[word].form.is_empty())
}

/// With a capital and a full stop.
pub(super) fn formal(tokens: &[Token]) -> Vec<Token> {
    let mut tokens = tokens.to_vec();
    if let Some(initial) = tokens.first_mut().and_then(|first| first.form.get_mut(..1)) {
        initial.make_ascii_uppercase();
    }
    if tokens.last().is_some_and(|last| last.universal_tag != "PUNCT") {
        tokens.push(Token {
            form: ".".into(),
            lemma: ".".into(),
            universal_tag: "PUNCT".into(),
            treebank_tag: ".".into(),
            features: String::new(),
            head: root(&tokens),
            relation: "punct".into(),
        });
    }
    tokens
}

/// The subject and the auxiliary of "a man is cooking", if `verb` heads such a clause.
fn progressive(tokens: &[Token], verb: usize) -> Option<(usize, usize)> {
    if tokens[verb].treebank_tag != "VBG" {
        return None;
    }
    let (subject, auxiliary) = (child(tokens, verb, "nsubj")?, child(tokens, verb, "aux")?);
    let is_simple = tokens[auxiliary].lemma == "be" && auxiliary + 1 == verb;
    let is_noun = tokens[subject].treebank_tag.starts_with("NN");
    // "is cooking and is smiling" would need more than one change.
    let mut conjuncts = children(tokens, verb).filter(|&word| tokens[word].relation == "conj");
    let shares_auxiliary = conjuncts.all(|word| {
        tokens[word].treebank_tag == "VBG"
            && ["aux", "nsubj"].iter().all(|relation| child(tokens, word, relation).is_none())
    });
    (is_simple && is_noun && shares_auxiliary && subject < verb).then_some((subject, auxiliary))
}

/// "says that a man is cooking" → "a man cooking", for each such clause.
pub(super) fn participle_phrases(tokens: &[Token]) -> Vec<Vec<Token>> {
    let phrase = |verb| {
        let (subject, auxiliary) = progressive(tokens, verb)?;
        let start = subtree(tokens, subject)[0];
        let mut kept = subtree(tokens, verb);
        kept.retain(|&word| word >= start && word != auxiliary);
        let mut tokens = tokens.to_vec();
        tokens[subject].head = None;
        (tokens[verb].head, tokens[verb].relation) = (Some(subject), "acl".into());
        Some(select(&tokens, &kept))
    };
    (0..tokens.len()).filter_map(phrase).collect()
}

/// "a man is slicing onions" → "a man slices onions", where the verb looks like a plural.
pub(super) fn simple_present(tokens: &[Token]) -> Option<Vec<Token>> {
    let root = root(tokens)?;
    let (_, auxiliary) = progressive(tokens, root)?;
    let mut changed = tokens.to_vec();
    let conjuncts = children(tokens, root).filter(|&word| tokens[word].relation == "conj");
    for verb in conjuncts.chain([root]) {
        let lemma = &tokens[verb].lemma;
        (changed[verb].form, changed[verb].treebank_tag) = match &*tokens[auxiliary].form {
            "is" => (third_person(lemma), "VBZ".into()),
            "are" => (lemma.clone(), "VBP".into()),
            _ => return None,
        };
    }
    Some(without(&changed, |word| word == auxiliary))
}

/// The short noun phrases with a participle, or with "a" and a preposition: "a dog in a park".
pub(super) fn noun_phrases(tokens: &[Token]) -> Vec<Vec<Token>> {
    let phrase = |noun: usize| {
        let is_argument = matches!(&*tokens[noun].relation, "nsubj" | "obj" | "obl" | "nmod");
        if !is_argument || tokens[noun].universal_tag != "NOUN" {
            return None;
        }
        let has_participle = child(tokens, noun, "acl")
            .is_some_and(|verb| matches!(&*tokens[verb].treebank_tag, "VBG" | "VBN"));
        let is_indefinite =
            child(tokens, noun, "det").is_some_and(|word| tokens[word].lemma == "a");
        if !(has_participle || is_indefinite && child(tokens, noun, "nmod").is_some()) {
            return None;
        }
        let preposition = children(tokens, noun).filter(|&word| tokens[word].relation == "case");
        let start = preposition.last().map_or(0, |word| word + 1);
        let mut kept = subtree(tokens, noun);
        kept.retain(|&word| word >= start);
        (start <= noun && kept.len() <= MAX_FRAGMENT_WORDS).then(|| select(tokens, &kept))
    };
    (0..tokens.len()).filter_map(phrase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parser::tests::tree;

    fn show(tokens: &[Token]) -> String {
        let head = |token: &Token| token.head.map_or(0, |head| head + 1);
        let words = tokens.iter().map(|token| format!("{}>{}", token.form, head(token)));
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_sentence_becomes_captions() {
        let sentence = tree(
            "Men/man/NOUN/NNS/3/nsubj are/be/AUX/VBP/3/aux folding/fold/VERB/VBG/0/root \
             a/a/DET/DT/7/det T/t/NOUN/NN/7/compound -/-/PUNCT/HYPH/5/punct \
             shirt/shirt/NOUN/NN/3/obj of/of/ADP/IN/9/case silk/silk/NOUN/NN/7/nmod \
             ././PUNCT/./3/punct",
        );
        let tokens = plain(&sentence.tokens);
        assert_eq!(show(&tokens), "men>3 are>3 folding>0 a>5 t-shirt>3 of>7 silk>5");
        let participle = &participle_phrases(&tokens)[0];
        assert_eq!(show(participle), "men>0 folding>1 a>4 t-shirt>2 of>6 silk>4");
        let present = simple_present(&tokens).unwrap();
        assert_eq!(show(&present), "men>2 fold>0 a>4 t-shirt>2 of>6 silk>4");
        assert_eq!(show(&formal(&noun_phrases(&tokens)[0])), "A>2 t-shirt>0 of>4 silk>2 .>2");
    }
}
