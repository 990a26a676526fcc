//! Each construction, in UD's labels and in spaCy's.

use std::path::Path;

use super::*;

/// `words` holds `form/TAG` or `form/TAG/lemma`; `arcs` holds `head:label` for each word.
fn sentence(words: &str, arcs: &str) -> Sentence {
    assert_eq!(words.split(' ').count(), arcs.split(' ').count(), "{words}");
    let mut conllu = String::new();
    for ((word, arc), id) in words.split(' ').zip(arcs.split(' ')).zip(1..) {
        let parts: Vec<&str> = word.split('/').chain(["_"]).collect();
        let (form, tag, lemma) = (parts[0], parts[1], parts[2]);
        let (head, label) = arc.split_once(':').unwrap();
        conllu += &format!("{id}\t{form}\t{lemma}\t_\t{tag}\t_\t{head}\t{label}\t_\t_\n");
    }
    let mut parsed = Sentence::default();
    parse_conllu(Path::new("test"), &conllu, |sentence| parsed = sentence).unwrap();
    parsed
}

fn show_links(links: &[Link]) -> String {
    links.iter().map(|link| format!(" {}{}", link.relation, show_noun(&link.tail))).collect()
}

fn show_noun(noun: &NounPhrase) -> String {
    let compound = noun.compound.as_ref().map_or(String::new(), |word| format!("{word}+"));
    let plural = if noun.plural { "*" } else { "" };
    let links = show_links(&noun.links);
    format!("[{}]", format!("{} {compound}{}{plural}{links}", noun.determiner, noun.lemma).trim())
}

fn show_clause(clause: &Clause) -> String {
    let subject = clause.subject.as_ref().map_or("[]".into(), show_noun);
    let verb = clause.verb.as_ref().map_or(String::new(), |verb: &VerbPhrase| {
        let other = if verb.has_other_complement { "…" } else { "" };
        format!(" {}:{:?}{other}", verb.lemma, verb.inflection)
    });
    subject + &verb + &show_links(&clause.links)
}

/// Every way of labelling the words must give the expected clauses.
#[track_caller]
fn check(words: &str, labellings: &[&str], expected: &str) {
    for arcs in labellings {
        let shown: Vec<String> = clauses(&sentence(words, arcs)).iter().map(show_clause).collect();
        assert_eq!(shown.join("; "), expected, "{arcs}");
    }
}

#[test]
fn particles_compounds_and_possessors() {
    let words = "Men/NNS/man pick/VBP up/RP Ann/NNP 's/POS toy/NN cars/NNS/car";
    let ud = "2:nsubj 0:root 2:compound:prt 7:nmod:poss 4:case 7:compound 2:obj";
    let spacy = "2:nsubj 0:ROOT 2:prt 7:poss 4:case 7:compound 2:dobj";
    check(words, &[ud, spacy], "[man*] pick up:Base object[the toy+car*]");
}

#[test]
fn copulas() {
    let ud = "4:nsubj 4:cop 4:case 0:root 6:case 4:nmod";
    let spacy = "2:nsubj 0:ROOT 2:prep 3:pobj 4:prep 5:pobj";
    check("dogs/NNS/dog are/VBP/be in/IN front/NN of/IN it/PRP", &[ud, spacy], "[dog*]");
    let expected = "[rex] be:ThirdPerson on top of[hay]";
    check("Rex/NNP is/VBZ/be on/IN top/NN of/IN hay/NN", &[ud, spacy], expected);
    let (ud, spacy) = ("3:nsubj 3:cop 0:root", "2:nsubj 0:ROOT 2:acomp");
    check("Rex/NNP is/VBZ/be happy/JJ", &[ud, spacy], "[rex]");
}

#[test]
fn there_is_and_this_is_only_present_a_noun() {
    let words = "there/EX is/VBZ/be someone/NN talking/VBG/talk";
    let arcs = ["2:expl 0:root 2:nsubj 3:acl", "2:expl 0:ROOT 2:attr 3:acl"];
    check(words, &arcs, "[someone] talk:Progressive");

    let words = "there/EX is/VBZ/be snow/NN on/IN hills/NNS/hill";
    let arcs = ["2:expl 0:root 2:nsubj 5:case 2:obl", "2:expl 0:ROOT 2:attr 2:prep 4:pobj"];
    check(words, &arcs, "[snow on[hill*]]");

    let words = "this/DT is/VBZ/be footage/NN of/IN people/NNS/person running/VBG/run";
    let ud = "3:nsubj 3:cop 0:root 5:case 3:nmod 5:acl";
    let spacy = "2:nsubj 0:ROOT 2:attr 3:prep 4:pobj 5:acl";
    check(words, &[ud, spacy], "[footage of[people*]]; [people*] run:Progressive");
}

#[test]
fn a_passive_keeps_its_surface_subject() {
    let words = "rice/NN is/VBZ/be eaten/VBN/eat by/IN two/CD hens/NNS/hen";
    let ud = "3:nsubj:pass 3:aux:pass 0:root 6:case 6:nummod 3:obl:agent";
    let ud1 = "3:nsubjpass 3:auxpass 0:root 6:case 6:nummod 3:nmod";
    let spacy = "3:nsubjpass 3:auxpass 0:ROOT 3:agent 6:nummod 4:pobj";
    check(words, &[ud, ud1, spacy], "[rice] eat:Passive by[two hen*]");
}

#[test]
fn conjunctions() {
    let words = "Al/NNP and/CC Bo/NNP sit/VBP and/CC eat/VBP rice/NN and/CC fish/NN";
    let ud = "4:nsubj 3:cc 1:conj 0:root 6:cc 4:conj 6:obj 9:cc 7:conj";
    let spacy = "4:nsubj 1:cc 1:conj 0:ROOT 4:cc 4:conj 6:dobj 7:cc 7:conj";
    let eat = "eat:Base object[rice] object[fish]";
    check(words, &[ud, spacy], &format!("[al] sit:Base; [bo] sit:Base; [al] {eat}; [bo] {eat}"));

    let words = "they/PRP ran/VBD/run on/IN sand/NN and/CC to/IN each/DT other/JJ";
    let ud = "2:nsubj 0:root 4:case 2:obl 7:cc 7:case 4:conj 7:fixed";
    let spacy = "2:nsubj 0:ROOT 2:prep 3:pobj 3:cc 3:conj 8:det 6:pobj";
    check(words, &[ud, spacy], "[] run:Past on[sand] to[each other]");
}

#[test]
fn relative_pronouns_stand_for_their_noun() {
    let words = "boys/NNS/boy who/WP sing/VBP songs/NNS/song that/WDT Al/NNP wrote/VBD/write";
    let ud = "0:root 3:nsubj 1:acl:relcl 3:obj 7:obj 7:nsubj 4:acl:relcl";
    let spacy = "0:ROOT 3:nsubj 1:relcl 3:dobj 7:dobj 7:nsubj 4:relcl";
    check(words, &[ud, spacy], "[boy*] sing:Base object[song*]; [al] write:Past object[song*]");
}

#[test]
fn complements_inherit_the_subject() {
    let words = "Al/NNP tries/VBZ/try to/TO hold/VB it/PRP after/IN falling/VBG/fall";
    let ud = "2:nsubj 0:root 4:mark 2:xcomp 4:obj 7:mark 4:advcl";
    let spacy = "2:nsubj 0:ROOT 4:aux 2:xcomp 4:dobj 4:prep 6:pcomp";
    check(words, &[ud, spacy], "[al] hold:Base…; [al] fall:Progressive");

    let words = "Al/NNP shows/VBZ/show how/WRB to/TO cook/VB";
    let arcs = ["2:nsubj 0:root 5:advmod 5:mark 2:ccomp", "2:nsubj 0:ROOT 5:advmod 5:aux 2:xcomp"];
    check(words, &arcs, "[al] show:ThirdPerson…; [al] cook:Base");
}

#[test]
fn frequent_parser_errors_are_corrected() {
    let compound = ["3:det 3:compound 0:ROOT"];
    check("a/DT girl/NN singing/NN", &compound, "[a girl] sing:Progressive");
    check("a/DT man/NN talks/NNS/talk", &compound, "[a man] talk:ThirdPerson");
    check("Al/NNP is/VBZ/be dancing/NN", &["2:nsubj 0:ROOT 2:attr"], "[al] dance:Progressive");
    let words = "man/NN in/IN boots/NNS/boot riding/VBG/rid";
    check(words, &["0:ROOT 1:prep 2:pobj 3:acl"], "[man in[boot*]] ride:Progressive");
}

#[test]
fn the_longest_chain_of_nouns_is_cut_at_the_depth_limit() {
    let arcs = (1..500).map(|pair| format!(" {}:prep {}:pobj", 2 * pair - 1, 2 * pair));
    let words = format!("box/NN{}", " in/IN box/NN".repeat(499));
    let found = clauses(&sentence(&words, &format!("0:ROOT{}", arcs.collect::<String>())));
    assert_eq!(show_clause(&found[0]).matches("box").count(), 9);
}
