//! Trains on a folder of class folders, and captions new files.
//!
//! `cargo run --release --example videos -- CLASSES RUN NEW.mp4...`

use std::path::PathBuf;

use capsprout::{Config, Device, Event, Inputs, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [classes, run, new @ ..] = &paths[..] else { return Err("give CLASSES RUN NEW...".into()) };
    let report = |event: &Event| match event {
        Event::Stage { name, .. } => eprintln!("{name}"),
        Event::Warning { text, .. } => eprintln!("warning: {text}"),
        _ => {}
    };

    let (config, mut inputs) = (Config::default(), Inputs::default());
    inputs.videos = Some(classes.clone());
    eprint!("{}", capsprout::check(&config, &inputs, Some(run), report)?);
    capsprout::train(&config, &inputs, run, Device::Auto, report)?;

    for (id, caption) in Model::load(run, Device::Auto)?.caption_files(new, report)?.captions {
        println!("{id}: {caption}");
    }
    Ok(())
}
