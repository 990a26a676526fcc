//! Turns the words of a class's name into a phrase, by the rules of English and a corpus's usage.

use english::grammar::present_participle;

use super::grammar::{
    self, ARTICLES, COPULAS, NEGATIONS, PEOPLE, PREDICATES, PREPOSITIONS, PRONOUNS,
};
use super::phrase::{ClassPhrase, Form};
use super::usage::{WordUsage, is_plural, lemma_of};
use crate::inputs::built_in_parser;

/// What most of a data set's labels name. This disambiguates `wave` and `washing_machine`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Actions,
    Things,
    /// Things, and states such as `good`. Among those, `crack` is no action.
    Conditions,
}

impl WordUsage {
    /// Whether a name points to a set of actions, before its context is known.
    pub(super) fn suggests_action(&self, words: &[&str]) -> bool {
        let words = &words[usize::from(words.len() > 1 && NEGATIONS.contains(&words[0]))..];
        let is_verb = self.is_mostly_verb(words[0]) && is_plain(words[0]);
        !self.is_compound(words) && (is_verb || words.iter().any(|word| self.is_participle(word)))
    }

    /// `words` is not empty.
    pub(super) fn phrase(&self, words: &[&str], context: Context) -> ClassPhrase {
        let is_action = context == Context::Actions;
        match words {
            ["nothing"] if is_action => Form::Statement.of("nothing is happening"),
            ["other" | "others"] => Form::Thing.of("something else"),
            ["with", rest @ ..] if !rest.is_empty() => self.thing(rest),
            [first, rest @ ..] if NEGATIONS.contains(first) && !rest.is_empty() => {
                negated(self.phrase(rest, context))
            }
            _ => (self.sentence(words))
                .or_else(|| self.around_participle(words, context))
                .or_else(|| self.around_verb(words, context))
                .or_else(|| self.state(words))
                .or_else(|| self.activity(words).filter(|_| is_action))
                .unwrap_or_else(|| self.thing(words)),
        }
    }

    /// A name that has a subject and a verb in a tense: "door is open", "a man opens a door".
    pub(super) fn sentence(&self, words: &[&str]) -> Option<ClassPhrase> {
        let first = words[0];
        let opens_as_subject =
            grammar::is_determiner(first) || PRONOUNS.contains(&first) || self.can_act(first);
        let is_finite = |word: &&str| {
            let lemma = built_in_parser().lemma(word, "VBZ");
            COPULAS.contains(word)
                || (opens_as_subject && lemma != *word && self.is_mostly_verb(&lemma))
        };
        let at = words.iter().position(is_finite).filter(|&at| at > 0)?;
        if self.is_participle(first) {
            return None;
        }
        let verb = built_in_parser().lemma(words[at], "VBZ");
        let subject = self.with_articles(None, &words[..at]);
        let rest = self.with_articles(Some(&verb), &words[at + 1..]);
        Some(Form::Statement.of(&format!("{subject} {} {rest}", words[at])))
    }

    fn around_participle(&self, words: &[&str], context: Context) -> Option<ClassPhrase> {
        let is_action = context == Context::Actions;
        let may_be_verb = |word: &str| word.ends_with("ing") && self.is_verb(&lemma_of(word));
        let is_verb = |word: &&str| self.is_participle(word) || (is_action && may_be_verb(word));
        let at = words.iter().position(is_verb)?;
        let (before, verb, after) = (&words[..at], words[at], &words[at + 1..]);
        let (lemma, head) = (lemma_of(verb), before.last().copied().unwrap_or_default());
        let is_noun =
            |word: &&str| !grammar::is_function_word(word) && !grammar::is_determiner(word);
        // Among things, "parking lot" is a noun, unless the corpus has "park" take "lot".
        let is_thing = !is_action
            && after.first().is_some_and(is_noun)
            && !self.can_act(head)
            && (self.is_compound(words) || !self.takes(&lemma, words[words.len() - 1]));
        if is_thing {
            return None;
        }
        let rest = self.with_articles(Some(&lemma), after);
        let is_object = !PEOPLE.contains(&head)
            && after.is_empty()
            && (self.takes(&lemma, head)
                || (self.is_transitive(&lemma) && self.noun_uses(head) > 0 && !self.is_verb(head))
                || (lemma == "make" && !before.is_empty()));
        let is_subject = self.can_act(head)
            || PRONOUNS.contains(&head)
            || before.first().is_some_and(|word| ARTICLES.contains(word))
            || (!after.is_empty() && !before.is_empty() && !self.is_adverb(head));
        Some(if is_object {
            Form::Action.of(&format!("{verb} {}", self.with_articles(Some(&lemma), before)))
        } else if is_subject {
            let (subject, is) = (self.with_articles(None, before), copula(head));
            Form::Statement.of(&format!("{subject} {is} {verb} {rest}"))
        } else {
            // "belly dancing"
            Form::Action.of(&format!("{} {verb} {rest}", before.join(" ")))
        })
    }

    /// A name whose verb is in its plain form: `ride_horse`, `ball_throw`.
    fn around_verb(&self, words: &[&str], context: Context) -> Option<ClassPhrase> {
        let ((&first, after), (&last, before)) = (words.split_first()?, words.split_last()?);
        let is_only_verb = self.is_verb(first) && self.noun_uses(first) == 0;
        if self.is_adjective(first) && !self.takes(first, last) && context == Context::Things {
            return None;
        }
        let takes_before = before.last().is_some_and(|noun| self.takes(last, noun));
        let is_noun_first = !before.is_empty()
            && (takes_before
                || (self.is_verb(last) && !self.is_verb(first) && self.is_transitive(last)));
        let is_clear = is_only_verb && (after.is_empty() || self.takes(first, last));
        let (verb, nouns) = match context {
            Context::Actions if is_noun_first => (last, before),
            Context::Actions if self.is_verb(first) => (first, after),
            Context::Things if is_clear => (first, after),
            _ => return None,
        };
        let nouns = match nouns {
            [] if self.needs_object(verb) => "something".into(),
            _ => self.with_articles(Some(verb), nouns),
        };
        is_plain(verb).then(|| Form::Action.of(&format!("{} {nouns}", present_participle(verb))))
    }

    /// `defective`, `door_open`.
    fn state(&self, words: &[&str]) -> Option<ClassPhrase> {
        let (&last, before) = words.split_last()?;
        let is_predicate =
            PREDICATES.contains(&last) || (last.ends_with("ed") && self.is_adjective(last));
        let is_noun = |word: &&&str| !self.is_adjective(word) && !self.is_adverb(word);
        if is_predicate && let Some(noun) = before.last().filter(is_noun) {
            let (subject, is) = (self.with_articles(None, before), copula(noun));
            return Some(Form::Statement.of(&format!("{subject} {is} {last}")));
        }
        (is_predicate || self.is_adjective(last)).then(|| Form::State.of(&words.join(" ")))
    }

    /// A sport or a pastime among actions: `Volleyball`, `zumba`.
    fn activity(&self, words: &[&str]) -> Option<ClassPhrase> {
        let last = *words.last()?;
        let verb = match self.verb_of_activity(last) {
            Some(verb) => verb,
            None if last.len() > "ball".len() && last.ends_with("ball") => "play",
            None if self.noun_uses(last) == 0 && !PRONOUNS.contains(&last) => "do",
            None => return None,
        };
        Some(Form::Action.of(&format!("{} {}", present_participle(verb), words.join(" "))))
    }

    fn thing(&self, words: &[&str]) -> ClassPhrase {
        Form::Thing.of(&self.with_articles(None, words))
    }

    /// Gives each run of nouns the determiner that it lacks. `verb` comes just before the words.
    fn with_articles(&self, verb: Option<&str>, words: &[&str]) -> String {
        let mut verb = verb.map(str::to_owned);
        let (mut written, mut at) = (Vec::<&str>::new(), 0);
        while at < words.len() {
            let rest = &words[at..];
            if let Some(lemma) = self.inner_verb(verb.is_some(), &words[..at], rest) {
                verb = Some(lemma);
                written.push(rest[0]);
                at += 1;
                continue;
            }
            let is_in_run = |(index, word): &(usize, &&str)| {
                let is_nominal =
                    |word: &str| !(grammar::is_function_word(word) || self.is_adverb(word));
                // "left hand" is a noun phrase, and "left" alone is not.
                let describes = matches!(**word, "left" | "right" | "back")
                    && rest.get(index + 1).is_some_and(|next| is_nominal(next));
                describes || is_nominal(word)
            };
            let run = &rest[..rest.iter().enumerate().take_while(is_in_run).count()];
            if let Some(head) = run.last() {
                let is_place =
                    matches!(*head, "front" | "top") && rest.get(run.len()) == Some(&"of");
                let is_bare = !(grammar::is_determiner(run[0])
                    || written.last() == Some(&"no")
                    || self.is_adjective(head)
                    || is_place);
                let follows_preposition =
                    written.last().is_some_and(|last| PREPOSITIONS.contains(last));
                let verb = verb.as_deref().filter(|_| !follows_preposition);
                written.extend(is_bare.then(|| self.determiner(verb, run)));
            }
            let taken = run.len().max(1);
            written.extend(&rest[..taken]);
            at += taken;
        }
        written.retain(|word| !word.is_empty());
        written.join(" ")
    }

    /// The lemma of `follow[0]`, if that is a further verb after the main one: "pretending to
    /// *open*", "without *opening*", "so that it *falls*".
    fn inner_verb(&self, has_verb: bool, before: &[&str], follow: &[&str]) -> Option<String> {
        let (word, last) = (follow[0], before.last().copied());
        let is_verb = match last {
            Some("to") => before.len() == 1 && self.is_verb(word) && follow.len() > 1,
            Some("it" | "they") => !grammar::is_function_word(word),
            Some(last) if !grammar::is_function_word(last) && !self.is_adverb(last) => false,
            _ => self.is_participle(word) && !self.is_compound(&follow[..follow.len().min(2)]),
        };
        (has_verb && is_verb)
            .then(|| if self.is_participle(word) { lemma_of(word) } else { word.into() })
    }
}

/// "damaged" and "broken" are verbs to a tagger, but not in their plain form.
fn is_plain(verb: &str) -> bool {
    ["VBN", "VBZ"].iter().all(|tag| built_in_parser().lemma(verb, tag) == verb)
}

fn copula(subject: &str) -> &'static str {
    if is_plural(subject) { "are" } else { "is" }
}

fn negated(ClassPhrase { form, text }: ClassPhrase) -> ClassPhrase {
    let bare = match text.split_once(' ') {
        Some((first, rest)) if ARTICLES.contains(&first) => rest,
        _ => &text,
    };
    match form {
        Form::Thing | Form::Statement => form.of(&format!("no {bare}")),
        Form::Action | Form::State | Form::Unread => form.of(&format!("not {text}")),
    }
}
