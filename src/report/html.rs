//! Puts the page's style, script and data into one file. Users' text is only ever in the data,
//! which the script shows as text; the page's policy forbids all else, and any request.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use sha2::{Digest, Sha256};

const BODY: &str = include_str!("page/body.html");
const STYLE: &str = concat!(include_str!("page/base.css"), include_str!("page/views.css"));
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("page/dom.js"),
    include_str!("page/data.js"),
    include_str!("page/steering.js"),
    include_str!("page/why.js"),
    include_str!("page/chart.js"),
    include_str!("page/tree.js"),
    include_str!("page/overview.js"),
    include_str!("page/story.js"),
    include_str!("page/clips.js"),
    include_str!("page/graph.js"),
    include_str!("page/fixes.js"),
    include_str!("page/main.js"),
);

pub(super) struct Page<'a, Index> {
    pub(super) index: &'a Index,
    /// These are base64, a clip to a line.
    pub(super) atlas: &'a str,
    pub(super) stories: Vec<&'a str>,
    pub(super) pictures: Vec<&'a str>,
}

impl<Index: Serialize> Page<'_, Index> {
    pub(super) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let [script, style] =
            [SCRIPT, STYLE].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
        write!(
            out,
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; \
             script-src 'sha256-{script}'; style-src 'sha256-{style}'; base-uri 'none'; form-action 'none'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>capsprout report</title>\n<link rel=\"icon\" href=\"data:,\">\n\
             <style>{STYLE}</style>\n</head>\n<body>\n{BODY}"
        )?;
        // Only a "<" can end a script element or begin a comment in one.
        let index = serde_json::to_string(self.index)?.replace('<', "\\u003c");
        let (stories, pictures) = (self.stories.join("\n"), self.pictures.join("\n"));
        for (id, data) in [
            ("index", &*index),
            ("atlas", self.atlas),
            ("stories", &stories),
            ("pictures", &pictures),
        ] {
            writeln!(out, "<script type=\"text/plain\" id=\"{id}-data\">{data}</script>")?;
        }
        writeln!(out, "<script>{SCRIPT}</script>\n</body>\n</html>")
    }
}

/// JSON, gzipped, in base64.
pub(super) fn packed(value: &impl Serialize) -> String {
    let pack = || {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&serde_json::to_vec(value)?)?;
        encoder.finish()
    };
    // Writing to memory cannot fail, nor can serialising these plain types.
    BASE64_STANDARD.encode(pack().unwrap_or_default())
}
