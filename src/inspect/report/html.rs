//! Puts a page's style, script and data into one file. Users' text is only ever in the data,
//! which the script shows as text; the Content-Security-Policy forbids other code and any request.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use sha2::{Digest, Sha256};

/// The files `page/NAME.js`, joined.
macro_rules! script {
    ($($name:literal)*) => {
        concat!("\"use strict\";\n", $(include_str!(concat!("page/", $name, ".js"))),*)
    };
}

pub(super) const REPORT: Document = Document {
    title: "capsprout report",
    body: include_str!("page/body.html"),
    style: STYLE,
    script: script!(
        "dom" "index" "data" "forms" "rules" "steering" "words" "why" "chart" "tree" "overview" "sentences"
        "trace" "search" "clips" "classes" "graph" "fixes" "languages" "main"
    ),
};
const STYLE: &str = concat!(include_str!("page/base.css"), include_str!("page/views.css"));
pub(super) const NEW_CLIPS: Document = Document {
    title: "capsprout captions",
    body: include_str!("page/new-clips.html"),
    style: STYLE,
    script: script!("dom" "index" "forms" "rules" "steering" "words" "new-clips"),
};

pub(crate) struct Document {
    pub(crate) title: &'static str,
    pub(crate) body: &'static str,
    pub(crate) style: &'static str,
    pub(crate) script: &'static str,
}

impl Document {
    /// Embeds `index` as JSON and each block of base64, in elements with the id `NAME-data`.
    pub(crate) fn write(
        &self,
        index: &impl Serialize,
        blocks: &[(&str, &str)],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Self { title, body, style, script } = self;
        let [script_hash, style_hash] =
            [script, style].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
        write!(
            out,
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; \
             script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; base-uri 'none'; form-action 'none'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<link rel=\"icon\" href=\"data:,\">\n\
             <style>{style}</style>\n</head>\n<body>\n{body}"
        )?;
        // Only a "<" can end a script element or begin a comment in one.
        let index = serde_json::to_string(index)?.replace('<', "\\u003c");
        for (id, data) in [("index", &*index)].iter().chain(blocks) {
            writeln!(out, "<script type=\"text/plain\" id=\"{id}-data\">{data}</script>")?;
        }
        writeln!(out, "<script>{script}</script>\n</body>\n</html>")
    }
}

/// JSON, gzipped, in base64.
pub(crate) fn packed(value: &impl Serialize) -> String {
    let pack = || {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&serde_json::to_vec(value)?)?;
        encoder.finish()
    };
    // Writing to memory cannot fail, nor can serialising these plain types.
    BASE64_STANDARD.encode(pack().unwrap_or_default())
}
