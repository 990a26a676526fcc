use base::testing::file_with;

use super::*;
use crate::inputs::read_rules;
use crate::knowledge::Lexicon;
use crate::knowledge::tests::small_graph;

/// For the clips `a`, of the class `WalkDog`, and `b`.
fn resolved(table: &str, names: Names) -> std::result::Result<Resolved, RuleError> {
    let rules: Vec<_> =
        read_rules(file_with(table).path()).unwrap().into_iter().map(|entry| entry.1).collect();
    let ids = ["a", "b"].map(String::from);
    let clips =
        [Target { id: &ids[0], labels: vec!["WalkDog"] }, Target { id: &ids[1], labels: vec![] }];
    resolve(
        &rules,
        &clips,
        &[],
        names,
        &|word| word == "old",
        (&english::language::Language::english(), 5),
    )
}

#[test]
fn a_sentence_is_checked_by_what_it_states() {
    let graph = small_graph().0;
    let names = Names { graph: &graph, lexicon: &Lexicon::new(&graph) };
    for (rule, sentence, violations) in [
        ("ban,dog", "dogs run in the park", None),
        ("ban,dog", "a man is walking", Some(0)),
        ("ban,games", "a man is playing video games", None),
        ("ban,old", "an old car is shown", None),
        ("ban,to dance", "a woman is dancing", None),
        ("ban,dog + run", "dogs run", None),
        ("ban,dog + run", "a man and a dog run", None),
        ("ban,dog + run", "a man is dancing while dogs run", None),
        ("ban,dog + run", "a man is walking his dog to run", Some(0)),
        ("ban,dog + run", "a man in a dog park run", Some(0)),
        ("ban,play > object > guitar", "a woman is playing an old guitar", None),
        ("ban,play > object > guitar", "a man is playing on a guitar", Some(0)),
        ("ban,man + play > object > guitar", "a woman is playing a guitar", Some(0)),
        ("ban,dance > on > stage", "a man is dancing in the park on a stage", None),
        ("ban,dance > on > stage", "a man is dancing in a stage", Some(0)),
        ("pin,dog", "a man is walking", Some(1)),
        ("pin,play > object > guitar", "a man is walking", Some(0)),
        ("pin,play > object > guitar", "a man is playing", Some(1)),
        ("pin,play > object > guitar,a", "a man is walking", Some(2)),
        ("pin,play > object > guitar,,walk_dog", "a man is playing a guitar", Some(0)),
        ("ban,man,b", "a man is walking", Some(0)),
    ] {
        let Resolved { rule_sets, of_clips, .. } = resolved(rule, names).unwrap();
        assert_eq!(
            rule_sets[of_clips[0]].violations(sentence, names),
            violations,
            "{rule}: {sentence}"
        );
    }
}

#[test]
fn rules_that_cannot_be_obeyed_are_named() {
    let graph = small_graph().0;
    let names = Names { graph: &graph, lexicon: &Lexicon::new(&graph) };
    for (table, rule, expected) in [
        ("ban,dog\npin,walk > object > dog,a", 1, "but the ban of \"dog\" holds"),
        ("pin,gitar", 0, "the nearest is \"guitar\""),
        ("ban,dog,c", 0, "no training clip has the id \"c\""),
        ("ban,dog,,walkdig", 0, "the nearest is \"WalkDog\""),
        ("sentence,a man is walking his dog,a", 0, "has 6 words"),
    ] {
        let error = resolved(table, names).err().unwrap();
        assert!(error.rule == rule && error.problem.contains(expected), "{error:?}");
    }
    assert!(resolved("ban,dog,b\npin,dog,a", names).is_ok());
    let idle = resolved("ban,old\nban,gitar", names).unwrap().idle;
    assert_eq!(idle.iter().map(|error| error.rule).collect::<Vec<_>>(), [1]);
}
