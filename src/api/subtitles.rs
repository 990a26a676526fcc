//! Timed captions, as WebVTT and as SubRip.

/// A caption for a segment of a video.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Cue {
    /// In seconds.
    pub start: f64,
    /// In seconds.
    pub end: f64,
    /// What happens in that time. If it is empty, as for a blank segment, subtitles leave it out.
    pub caption: String,
}

pub(super) const VTT_HEADER: &str = "WEBVTT\n";

/// The text of a `.vtt` file.
pub fn webvtt(cues: &[Cue]) -> String {
    [VTT_HEADER.into()].into_iter().chain(captioned(cues).map(vtt_cue)).collect()
}

/// The text of an `.srt` file.
pub fn srt(cues: &[Cue]) -> String {
    captioned(cues).zip(1..).map(|(cue, number)| srt_cue(cue, number)).collect()
}

pub(super) fn vtt_cue(cue: &Cue) -> String {
    let caption = cue.caption.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("\n{}\n{caption}\n", times(cue, '.'))
}

pub(super) fn srt_cue(cue: &Cue, number: usize) -> String {
    // SubRip has no escapes, so what players would take for markup becomes a look-alike.
    let plain = |letter| match letter {
        '<' => '‹',
        '>' => '›',
        '{' => '(',
        '}' => ')',
        other => other,
    };
    let caption: String = cue.caption.chars().map(plain).collect();
    format!("{number}\n{}\n{caption}\n\n", times(cue, ','))
}

fn captioned(cues: &[Cue]) -> impl Iterator<Item = &Cue> {
    cues.iter().filter(|cue| !cue.caption.is_empty())
}

fn times(cue: &Cue, decimal_mark: char) -> String {
    let clock = |seconds: f64| {
        let total = (1000.0 * seconds).round() as u64;
        let (hours, minutes, seconds) = (total / 3_600_000, total / 60_000 % 60, total / 1000 % 60);
        format!("{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{:03}", total % 1000)
    };
    format!("{} --> {}", clock(cue.start), clock(cue.end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_carry_over_and_markup_stays_text() {
        let cues = [
            Cue { start: 0.0, end: 59.9996, caption: "a dog".into() },
            Cue { start: 59.9996, end: 60.0, caption: String::new() },
            Cue { start: 60.0, end: 3723.25, caption: "<b>r&b --> {\\an8}".into() },
        ];
        assert_eq!(
            webvtt(&cues),
            "WEBVTT\n\n00:00:00.000 --> 00:01:00.000\na dog\n\n\
             00:01:00.000 --> 01:02:03.250\n&lt;b&gt;r&amp;b --&gt; {\\an8}\n"
        );
        assert_eq!(
            srt(&cues),
            "1\n00:00:00,000 --> 00:01:00,000\na dog\n\n\
             2\n00:01:00,000 --> 01:02:03,250\n‹b›r&b --› (\\an8)\n\n"
        );
    }
}
