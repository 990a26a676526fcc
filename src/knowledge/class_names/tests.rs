use std::sync::LazyLock;

use super::*;

static PARSER: LazyLock<NameParser> =
    LazyLock::new(|| NameParser::new(&[&Corpus::shipped().unwrap()], "").unwrap());

fn names(parser: &NameParser, labels: &[&str]) -> Vec<ClassName> {
    let keys = Vec::from_iter(labels.iter().map(|&label| (label.to_owned(), None)));
    let mut names = parser.parse(&Vec::from_iter(&keys)).0;
    ClassName::keep_apart(&mut names);
    names
}

/// The labels are one data set. Each must get its sentence, which must name that class alone.
fn assert_sentences(cases: &[(&str, &str)]) {
    let names = names(&PARSER, &Vec::from_iter(cases.iter().map(|case| case.0)));
    let (matcher, mut wrong) =
        (ClassMatcher::new(names.iter().map(|name| &name.patterns)), Vec::new());
    for ((name, case), class) in names.iter().zip(cases).zip(0..) {
        let sentence = &name.phrase.sentences()[0];
        if sentence != case.1 || matcher.matches(sentence).only() != Some(class) {
            wrong.push(format!("{}: {sentence}, {:?}", case.0, matcher.matches(sentence).all));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn actions_are_said_as_people_say_them() {
    assert_sentences(&[
        ("ride_horse", "a person is riding a horse"),
        ("riding (bike)", "a person is riding a bike"),
        ("ApplyEyeMakeup", "a person is applying eye makeup"),
        ("wave", "a person is waving"),
        ("PlayingOboe", "a person is playing an oboe"),
        ("peeling_turnips", "a person is peeling turnips"),
        ("cake decorating", "a person is decorating a cake"),
        ("belly dancing", "a person is belly dancing"),
        ("sushi making", "a person is making sushi"),
        ("water_skiing", "a person is water skiing"),
        ("DogsRunning", "dogs are running"),
        ("ball_throw", "a person is throwing a ball"),
        ("dancing_bhangnam", "a person is dancing bhangnam"),
        ("capoeira", "a person is doing capoeira"),
        ("juggling_fire", "a person is juggling fire"),
        ("Snorkeling", "a person is snorkeling"),
        ("Shearing goat", "a person is shearing a goat"),
        ("Handball", "a person is playing handball"),
        ("turn right", "a person is turning right"),
        ("smoke", "a person is smoking"),
        ("not smoking", "a person is not smoking"),
        ("nothing", "nothing is happening"),
    ]);
}

#[test]
fn things_keep_their_modifiers_and_negations() {
    assert_sentences(&[
        ("truck", "there is a truck"),
        ("green_truck", "there is a green truck"),
        ("fire_truck", "there is a fire truck"),
        ("vest", "there is a vest"),
        ("no_vest", "there is no vest"),
        ("not_truck", "there is no truck"),
        ("swimmingpool", "there is a swimming pool"),
        ("solarpanels", "there are solar panels"),
        ("wave", "there is a wave"),
        ("axolotl", "there is an axolotl"),
        ("defective", "this looks defective"),
        ("not_defective", "this is not defective"),
        ("industrial", "this is an industrial scene"),
        ("door_open", "a door is open"),
    ]);
}

#[test]
fn beside_a_state_a_plain_verb_is_a_thing() {
    assert_sentences(&[
        ("good", "this looks good"),
        ("torn", "this looks torn"),
        ("cloudy", "this looks cloudy"),
        ("foggy", "this looks foggy"),
        ("scratch", "there is a scratch"),
        ("oxidation", "there is oxidation"),
        ("car_back_seats", "there are car back seats"),
    ]);
}

#[test]
fn a_number_before_every_name_is_not_said() {
    let seal = ("n0208-grey_seal", "there is a grey seal");
    assert_sentences(&[("01.Heron", "there is a heron"), seal]);
}

#[test]
fn names_that_are_sentences_stay_whole() {
    assert_sentences(&[
        ("dropping a coin into a cup", "a person is dropping a coin into a cup"),
        ("pulling rope from right to left", "a person is pulling a rope from right to left"),
        ("pulling rope from left to right", "a person is pulling a rope from left to right"),
        ("leaf falling like a feather", "a leaf is falling like a feather"),
        (
            "pretending to close box without actually closing it",
            "a person is pretending to close a box without actually closing it",
        ),
    ]);
}

#[test]
fn names_that_are_no_english_or_read_alike_are_quoted() {
    assert_sentences(&[
        ("c0", "this is c0"),
        ("c1", "this is c1"),
        ("<script>", "this is <script>"),
    ]);
    assert_sentences(&[("dog", "there is a dog"), ("dogs", "there are dogs")]);
}

#[test]
fn a_sentence_names_a_class_in_any_inflection_but_not_inside_a_longer_name() {
    let names = names(&PARSER, &["dog", "corn_dog", "vest", "no_vest", "kicking_ball"]);
    let matcher = ClassMatcher::new(names.iter().map(|name| &name.patterns));
    for (sentence, classes) in [
        ("two dogs play", &[0][..]),
        ("a man eats a corn dog", &[1]),
        ("a man is not wearing a vest", &[3]),
        ("a dog in a vest", &[0, 2]),
        ("a boy kicks a red soccer ball", &[4]),
        ("a ball lies on the grass", &[]),
    ] {
        assert_eq!(matcher.matches(sentence).all, classes, "{sentence}");
    }
}

#[test]
fn two_classes_share_a_verb_or_a_noun_but_never_across_a_negation() {
    let shared = |labels: [&str; 2]| {
        let names = names(&PARSER, &labels);
        names[0].phrase.shared_with(&names[1].phrase).map(|shared| shared.text)
    };
    assert_eq!(shared(["riding_horse", "riding_bike"]).as_deref(), Some("riding"));
    assert_eq!(shared(["green_truck", "orange_truck"]).as_deref(), Some("a truck"));
    assert_eq!(shared(["vest", "no_vest"]), None);
    assert_eq!(shared(["dog", "cat"]), None);
}

#[test]
fn a_users_lexicon_comes_first_and_its_errors_name_their_line() {
    let parser =
        |text| NameParser::new(&[], base::testing::file_with(text).path().to_str().unwrap());
    let own = parser("# mine\nFlic Flac\tFlipping over a mat\nc1\ta cracked tile\n").unwrap();
    let names = names(&own, &["flic_flac", "c1"]);
    assert_eq!(names[0].phrase.sentences()[0], "a person is flipping over a mat");
    assert_eq!(names[1].phrase.sentences()[0], "there is a cracked tile");
    assert!(parser("\nx a flip\n").err().unwrap().to_string().contains(":2: found"));
}
