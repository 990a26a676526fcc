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
        let inflection: Inflection = verb.inflection;
        let other = if verb.has_other_complement { "…" } else { "" };
        format!(" {}:{inflection:?}{other}", verb.lemma)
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
    check(
        "Men/NNS/man pick/VBP up/RP Ann/NNP 's/POS toy/NN cars/NNS/car",
        &[
            "2:nsubj 0:root 2:compound:prt 7:nmod:poss 4:case 7:compound 2:obj",
            "2:nsubj 0:ROOT 2:prt 7:poss 4:case 7:compound 2:dobj",
        ],
        "[man*] pick up:Base object[the toy+car*]",
    );
}

#[test]
fn copulas() {
    check(
        "dogs/NNS/dog are/VBP/be in/IN front/NN of/IN it/PRP",
        &[
            "4:nsubj 4:cop 4:case 0:root 6:case 4:nmod",
            "2:nsubj 0:ROOT 2:prep 3:pobj 4:prep 5:pobj",
        ],
        "[dog*]",
    );
    check(
        "Rex/NNP is/VBZ/be on/IN top/NN of/IN hay/NN",
        &[
            "4:nsubj 4:cop 4:case 0:root 6:case 4:nmod",
            "2:nsubj 0:ROOT 2:prep 3:pobj 4:prep 5:pobj",
        ],
        "[rex] be:ThirdPerson on top of[hay]",
    );
    check(
        "Rex/NNP is/VBZ/be happy/JJ",
        &["3:nsubj 3:cop 0:root", "2:nsubj 0:ROOT 2:acomp"],
        "[rex]",
    );
}

#[test]
fn there_is_and_this_is_only_present_a_noun() {
    check(
        "there/EX is/VBZ/be someone/NN talking/VBG/talk",
        &["2:expl 0:root 2:nsubj 3:acl", "2:expl 0:ROOT 2:attr 3:acl"],
        "[someone] talk:Progressive",
    );
    check(
        "there/EX is/VBZ/be snow/NN on/IN hills/NNS/hill",
        &["2:expl 0:root 2:nsubj 5:case 2:obl", "2:expl 0:ROOT 2:attr 2:prep 4:pobj"],
        "[snow on[hill*]]",
    );
    check(
        "this/DT is/VBZ/be footage/NN of/IN people/NNS/person running/VBG/run",
        &["3:nsubj 3:cop 0:root 5:case 3:nmod 5:acl", "2:nsubj 0:ROOT 2:attr 3:prep 4:pobj 5:acl"],
        "[footage of[people*]]; [people*] run:Progressive",
    );
}

#[test]
fn a_passive_keeps_its_surface_subject() {
    check(
        "rice/NN is/VBZ/be eaten/VBN/eat by/IN two/CD hens/NNS/hen",
        &[
            "3:nsubj:pass 3:aux:pass 0:root 6:case 6:nummod 3:obl:agent",
            "3:nsubjpass 3:auxpass 0:root 6:case 6:nummod 3:nmod",
            "3:nsubjpass 3:auxpass 0:ROOT 3:agent 6:nummod 4:pobj",
        ],
        "[rice] eat:Passive by[two hen*]",
    );
}

#[test]
fn conjunctions() {
    check(
        "Al/NNP and/CC Bo/NNP sit/VBP and/CC eat/VBP rice/NN and/CC fish/NN",
        &[
            "4:nsubj 3:cc 1:conj 0:root 6:cc 4:conj 6:obj 9:cc 7:conj",
            "4:nsubj 1:cc 1:conj 0:ROOT 4:cc 4:conj 6:dobj 7:cc 7:conj",
        ],
        "[al] sit:Base; [bo] sit:Base; [al] eat:Base object[rice] object[fish]; \
         [bo] eat:Base object[rice] object[fish]",
    );
    check(
        "they/PRP ran/VBD/run on/IN sand/NN and/CC to/IN each/DT other/JJ",
        &[
            "2:nsubj 0:root 4:case 2:obl 7:cc 7:case 4:conj 7:fixed",
            "2:nsubj 0:ROOT 2:prep 3:pobj 3:cc 3:conj 8:det 6:pobj",
        ],
        "[] run:Past on[sand] to[each other]",
    );
}

#[test]
fn relative_pronouns_stand_for_their_noun() {
    check(
        "boys/NNS/boy who/WP sing/VBP songs/NNS/song that/WDT Al/NNP wrote/VBD/write",
        &[
            "0:root 3:nsubj 1:acl:relcl 3:obj 7:obj 7:nsubj 4:acl:relcl",
            "0:ROOT 3:nsubj 1:relcl 3:dobj 7:dobj 7:nsubj 4:relcl",
        ],
        "[boy*] sing:Base object[song*]; [al] write:Past object[song*]",
    );
}

#[test]
fn complements_inherit_the_subject() {
    check(
        "Al/NNP tries/VBZ/try to/TO hold/VB it/PRP after/IN falling/VBG/fall",
        &[
            "2:nsubj 0:root 4:mark 2:xcomp 4:obj 7:mark 4:advcl",
            "2:nsubj 0:ROOT 4:aux 2:xcomp 4:dobj 4:prep 6:pcomp",
        ],
        "[al] hold:Base…; [al] fall:Progressive",
    );
    check(
        "Al/NNP shows/VBZ/show how/WRB to/TO cook/VB",
        &["2:nsubj 0:root 5:advmod 5:mark 2:ccomp", "2:nsubj 0:ROOT 5:advmod 5:aux 2:xcomp"],
        "[al] show:ThirdPerson…; [al] cook:Base",
    );
}

#[test]
fn frequent_parser_slips_are_mended() {
    let compound = ["3:det 3:compound 0:ROOT"];
    check("a/DT girl/NN singing/NN", &compound, "[a girl] sing:Progressive");
    check("a/DT man/NN talks/NNS/talk", &compound, "[a man] talk:ThirdPerson");
    check("Al/NNP is/VBZ/be dancing/NN", &["2:nsubj 0:ROOT 2:attr"], "[al] dance:Progressive");
    check(
        "man/NN in/IN boots/NNS/boot riding/VBG/rid",
        &["0:ROOT 1:prep 2:pobj 3:acl"],
        "[man in[boot*]] ride:Progressive",
    );
}

#[test]
fn the_longest_chain_of_nouns_is_cut_at_the_depth_limit() {
    let arcs = (1..500).map(|pair| format!(" {}:prep {}:pobj", 2 * pair - 1, 2 * pair));
    let words = format!("box/NN{}", " in/IN box/NN".repeat(499));
    let found = clauses(&sentence(&words, &format!("0:ROOT{}", arcs.collect::<String>())));
    assert_eq!(show_clause(&found[0]).matches("box").count(), 9);
}
