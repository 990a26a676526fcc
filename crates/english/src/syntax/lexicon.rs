//! The few English words that the rules name.

#[rustfmt::skip]
pub(super) const LONG_PREPOSITIONS: &[&str] = &[
    "in front of", "on top of", "in back of", "next to", "close to", "out of", "off of",
    "inside of", "outside of", "infront of", "ahead of", "away from", "across from", "along with",
    "in between", "because of", "instead of", "due to", "according to", "such as",
];

pub(super) const RECIPROCALS: &[&str] = &["each other", "one another"];

/// The pronouns that a caption can use without an earlier noun.
pub(super) const INDEFINITE_PRONOUNS: &[&str] = &["someone", "somebody", "something"];

pub(super) const RELATIVE_PRONOUNS: &[&str] = &["who", "whom", "that", "which"];

/// Verbs that only lead to the next: "tries to cook" shows cooking.
#[rustfmt::skip]
pub(super) const LEADING_VERBS: &[&str] = &[
    "appear", "attempt", "begin", "continue", "finish", "get", "go", "have", "keep", "like",
    "manage", "need", "proceed", "seem", "start", "tend", "try", "want",
];

/// Verbs whose object does the next action: "asks a man to cook", unlike "uses a pan to cook".
#[rustfmt::skip]
pub(super) const OBJECT_CONTROL_VERBS: &[&str] = &[
    "allow", "ask", "encourage", "force", "hear", "help", "instruct", "invite", "let", "see",
    "teach", "tell", "want", "watch",
];

/// Verbs whose past participle is spelt like their base.
#[rustfmt::skip]
pub(super) const UNCHANGING_VERBS: &[&str] = &[
    "beat", "broadcast", "cast", "cut", "hit", "hurt", "let", "put", "read", "set", "shut",
    "split", "spread",
];

/// Frequent actions, to mend the lemmas and tags that parsers give their forms.
#[rustfmt::skip]
pub(super) const COMMON_VERBS: &[&str] = &[
    "bake", "bathe", "bite", "box", "cheer", "clap", "commentate", "cook", "cry", "dance", "dive",
    "draw", "drink", "drive", "eat", "explain", "fight", "fly", "hug", "jump", "kiss", "laugh",
    "narrate", "perform", "play", "pose", "race", "rap", "ride", "run", "shoot", "sing", "sit",
    "skate", "ski", "slide", "smile", "speak", "stand", "surf", "swim", "swing", "talk", "walk",
    "wave", "wrestle",
];

/// Lemmas of nouns that are typical agents: people and animals.
#[rustfmt::skip]
pub const ACTORS: &[&str] = &[
    "actor", "actress", "anchor", "animal", "athlete", "audience", "baby", "band", "bird", "boy",
    "cat", "character", "chef", "child", "couple", "crowd", "dog", "female", "girl", "group",
    "guy", "horse", "host", "kid", "lady", "male", "man", "people", "person", "player",
    "reporter", "singer", "somebody", "someone", "student", "teacher", "team", "woman",
];
