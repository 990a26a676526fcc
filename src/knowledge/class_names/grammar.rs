//! The closed word classes of English that are needed to parse a class's name.

#[rustfmt::skip]
pub(super) const PREPOSITIONS: &[&str] = &[
    "about", "above", "across", "after", "against", "along", "around", "at", "before", "behind",
    "below", "beside", "between", "by", "during", "for", "from", "in", "inside", "into", "like",
    "near", "of", "off", "on", "onto", "outside", "over", "past", "through", "to", "toward",
    "towards", "under", "underneath", "with", "without",
];
pub(super) const PARTICLES: &[&str] = &["up", "down", "out", "away"];
pub(super) const ARTICLES: &[&str] = &["a", "an", "the"];
pub(super) const POSSESSIVES: &[&str] = &["his", "her", "their"];
#[rustfmt::skip]
pub(super) const QUANTIFIERS: &[&str] = &[
    "some", "no", "one", "two", "three", "four", "many", "several", "both", "each", "another",
    "its", "your", "my", "this",
];
pub(super) const NEGATIONS: &[&str] = &["no", "not", "non", "without", "never", "n't", "nobody"];
pub(super) const COPULAS: &[&str] = &["is", "are"];
#[rustfmt::skip]
pub(super) const JOINERS: &[&str] = &[
    "and", "or", "but", "so", "that", "then", "until", "while", "because", "as", "when", "if",
];
#[rustfmt::skip]
pub(super) const PRONOUNS: &[&str] = &[
    "it", "them", "they", "he", "she", "him", "itself", "himself", "herself", "something",
    "someone", "somebody", "anything", "nothing", "everything", "there",
];
#[rustfmt::skip]
const ADVERBS: &[&str] = &[
    "left", "right", "back", "forward", "forwards", "backward", "backwards", "sideways", "upright",
    "upside", "apart", "together", "indoors", "outdoors", "upstairs", "downstairs", "underwater",
    "clockwise", "counterclockwise", "again", "almost", "just", "still", "next", "closer", "fast",
];
/// A name that ends in one of these says how its thing is: `door_open`.
#[rustfmt::skip]
pub(super) const PREDICATES: &[&str] = &[
    "open", "shut", "on", "off", "up", "down", "empty", "full", "present", "absent", "missing",
    "broken",
];
/// The subjects that are never the object of the verb after them: `man_eating`.
pub(super) const PEOPLE: &[&str] = &[
    "man", "men", "woman", "women", "person", "people", "boy", "girl", "baby", "child", "someone",
];
/// Substances. A corpus has "a fire" and "a glass" too, but one juggles fire and blows glass.
#[rustfmt::skip]
pub(super) const SUBSTANCES: &[&str] = &[
    "air", "beer", "blood", "bread", "butter", "cement", "cheese", "clay", "coffee", "concrete",
    "corn", "cream", "damage", "debris", "dirt", "dough", "dust", "fabric", "fire", "flour", "fog",
    "food", "fruit", "fur", "garbage", "grass", "gravel", "gum", "hair", "hay", "ice", "ink",
    "juice", "laundry", "leather", "meat", "metal", "milk", "money", "mud", "music", "oil", "paint",
    "paper", "pasta", "plastic", "rain", "rice", "rust", "salt", "sand", "smoke", "snow", "soap",
    "soil", "soup", "steam", "steel", "sugar", "tea", "traffic", "trash", "water", "wax", "wine",
    "wood", "wool",
];
const MASS_ENDINGS: &[&str] =
    &["ware", "work", "ness", "ence", "ttery", "lry", "inery", "ism", "ation"];
const ADJECTIVE_ENDINGS: &[&str] =
    &["al", "ive", "ous", "ful", "less", "ic", "ed", "able", "ible", "ish"];

pub(super) fn is_determiner(word: &str) -> bool {
    [ARTICLES, POSSESSIVES, QUANTIFIERS].iter().any(|list| list.contains(&word))
}

/// Whether a word can be no part of a noun phrase that takes an article.
pub(super) fn is_function_word(word: &str) -> bool {
    let lists = [PREPOSITIONS, PARTICLES, NEGATIONS, COPULAS, JOINERS, PRONOUNS, ADVERBS];
    lists.iter().any(|list| list.contains(&word))
}

/// A guess, for a noun that no corpus has.
pub(super) fn ends_as_mass_noun(noun: &str) -> bool {
    MASS_ENDINGS.iter().any(|ending| noun.ends_with(ending))
}

/// A guess, for a word that no corpus has.
pub(super) fn ends_as_adjective(word: &str) -> bool {
    word.len() > 5 && ADJECTIVE_ENDINGS.iter().any(|ending| word.ends_with(ending))
}
