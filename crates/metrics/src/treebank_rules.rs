//! The shapes of Penn Treebank tokens, as patterns for the longest-match tokenizer.

use std::sync::LazyLock;

use regex::Regex;

/// Words that the treebank cuts in two, as (first part, second part).
pub(super) const FUSED_WORDS: [(&str, &str); 8] = [
    ("can", "not"),
    ("gon", "na"),
    ("wan", "na"),
    ("got", "ta"),
    ("lem", "me"),
    ("gim", "me"),
    ("'t", "is"),
    ("'t", "was"),
];

/// Abbreviations that keep their full stop in any case.
const ABBREVIATIONS: &str = "\
    jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|mon|tues?|wed|thu|thurs|fri|\
    ala|ariz|calif|colo|conn|ct|dak|fla|ga|ind|kans?|ky|md|mich|minn|mo|mont|neb|nev|okla|penn|\
    tenn|va|vt|wisc?|wyo|inc|cos?|corp|pty|ltd|plc|rt|bancorp|bhd|assn|univ|intl|sys|\
    tel|est|ext|sq|jr|sr|bros|ed\\.d|ph\\.d|blvd|rd|esq|etc|al|seq|bldg";

/// Abbreviations that are also plain words in lower case.
const CAPITALISED_ABBREVIATIONS: &str = "Ark|Az|Del|Ill|La|Mass|Miss|Ore|Pa|Tex|Wash";

/// Titles and other abbreviations that seldom end a sentence.
const TITLES: &str = "\
    mrs?|ms|drs?|profs?|sens?|reps?|attys?|lt|col|gen|messrs|govs?|adm|rev|maj|sgt|cpl|pvt|capt|\
    ste?|ave|pres|lieut|hon|brig|co?mdr|pfc|spc|supts?|det|mt|ft|adj|adv|asst|assoc|ens|insp|mme|\
    mlle|msgr|sfc|vs|alex|wm|jos|cie|cf|treas|invt|elec|natl|mfg|mtg|dept|ph";

/// After one of these, the full stop of a single letter has ended a sentence.
const SENTENCE_OPENERS: &str = "\
    A|About|According|Additionally|After|An|As|At|But|Earlier|He|Her|Here|However|If|In|It|Last|\
    Many|More|Mr\\.|Ms\\.|Now|Once|One|Other|Our|She|Since|So|Some|Such|That|The|Their|Then|There|\
    These|They|This|We|What|When|While|Yet|You";

const FILE_EXTENSIONS: &str = "\
    bat|bmp|c|cgi|class|cpp|dll|docx?|exe|gif|gz|h|html?|jar|java|jpe?g|mov|mp3|pdf|php|pl|png|\
    ppt|ps|py|sql|tar|txt|wav|x|xml|zip";

/// The longest match wins, and the earlier rule among equals. Where a rule has a group named
/// `token`, the rest of the match is context: it counts for length and is then read again.
pub(super) static RULES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let compile = |pattern| Regex::new(&format!("^(?:{pattern})")).expect("a fixed pattern");
    let (numbers, marks) = (NUMBERS.map(String::from).into(), MARKS.map(String::from).into());
    [words(), full_stops(), numbers, addresses(), marks].concat().iter().map(compile).collect()
});

const WORD: &str = r"[\pL\pM][\pL\pM\d]*(?:[.!?][\pL\pM][\pL\pM\d]*)*";
/// Letters and digits joined by hyphens, as in `10-year-old` and `o'clock`.
const COMPOUND: &str =
    r"(?:[dDoOlL]['’`‘][\pL\d])?[\pL\d]+(?:[-_‐‑](?:[dDoOlL]['’`‘][\pL\d])?[\pL\d]+)*";
/// As in `3.5-inch` and `u.s.-based`.
const DOTTED_COMPOUND: &str = r"[A-Za-z0-9][A-Za-z0-9.,]*(?:-(?:(?:[A-Za-z]\.){2,}|[A-Za-z0-9]+))+";
const CLITIC: &str = "['’](?i:[msd]|re|ve|ll)";
const NEGATION: &str = "[nN]['’`‘][tT]";

fn words() -> Vec<String> {
    let slash_part = "[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}";
    let fused = FUSED_WORDS.iter().map(|(first, second)| format!("(?i)(?<token>{first}){second}"));
    let rules = [
        format!("(?<token>{WORD}){CLITIC}"),
        format!("(?<token>[A-Za-z]*[A-MO-Za-mo-z]){NEGATION}"),
        format!("(?<token>{CLITIC}|{NEGATION})[^A-Za-z]"),
        WORD.into(),
        COMPOUND.into(),
        DOTTED_COMPOUND.into(),
        format!(r"{slash_part}(?:\\?/{slash_part}){{1,2}}"),
        "[A-Z]+(?:[+&][A-Z]+)+".into(),
        r"(?i)c\+\+|[cf]#|pro-|anti-|-[lr][rsc]b-".into(),
        // An apostrophe that belongs to its word.
        "(?i)['’](?:n['’]|em|till?|cause|[2-9]0s)|(?:dunkin|somethin|ol|[ldj])['’]".into(),
        "(?i)c'mon|e'er|s'mores|ev'ry|li'l|nat'l|nor'easter|cont'd|cap'n|c'est|o'o".into(),
        r"[A-HJ-XZn]['’`‘]\pL{2,}".into(),
        r"\pL+[aeiouyAEIOUY]['’`‘][aeiouA-Z]\pL*".into(),
        r"(?<token>[yY]['’])\pL".into(),
        r"(?<token>['’][nN])\s".into(),
    ];
    fused.chain(rules).collect()
}

fn full_stops() -> Vec<String> {
    vec![
        format!(r"(?<token>[A-Za-z])\.\s+(?:{SENTENCE_OPENERS})\s"),
        format!(r"(?<token>(?:(?i:{ABBREVIATIONS})|{CAPITALISED_ABBREVIATIONS})\.)(?s:..?)"),
        format!(r"(?i:{TITLES})\."),
        r"(?:[A-Za-z]\.)+".into(),
        r"(?<token>(?i:ca|figs?|prop|nos?|art|pp|op)\.)\s?\d".into(),
        // A full stop before a comma has not ended a sentence.
        format!(r"(?<token>(?:{WORD}|{COMPOUND}|{DOTTED_COMPOUND})\.)[,;:]"),
    ]
}

const NUMBERS: [&str; 6] = [
    r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
    r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}",
    r"(?:\d{1,4}[- ])?\d{1,4}/\d{1,4}",
    r"(?<token>['’]\d\d)\s",
    r"[A-Z]*\$",
    // Telephone numbers
    r"(?:\(\d{2,3}\) ?|\+{0,2}(?:\d{2,4}[- ])?\d{2,4}[- ])\d{3,4}[- ]?\d{3,5}",
];

fn addresses() -> Vec<String> {
    let path = r#"[^\s"<>|()]+[^\s"<>|.!?(){},-]"#;
    let name = "[A-Za-z][A-Za-z0-9_:.-]*";
    vec![
        format!("(?i:https?)://{path}"),
        format!(r#"www\.(?:[^\s"<>|.!?(){{}},]+\.)+[A-Za-z]{{2,4}}(?:/{path})?"#),
        format!(r"(?:[a-z]+\.)+(?:com|net|org|edu)(?:/{path})?"),
        r#"<?[A-Za-z0-9][^\s"<>|(){}]*@(?:[^\s"<>|(){}.]+\.)*[^\s"<>|(){}.]+>?"#.into(),
        r"@[A-Za-z_][A-Za-z_0-9]*|#[\pL\pM]+".into(),
        format!(r"(?<token>(?:[\pL\d]+\.)+(?i:{FILE_EXTENSIONS}))[\s.?!,]"),
        format!(r#"</?{name}(?: +{name}(?:="[^"]*")?)* */?>"#),
    ]
}

const MARKS: [&str; 3] = [
    // Smileys
    r"(?<token>[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])[^A-Za-z0-9]",
    r"[-^x=~<>']_[-^x=~<>']",
    r"\.{3,5}|-+|[?!]+|\*+|_+|@+|#+|<<|>>|''|&#\d+;",
];
