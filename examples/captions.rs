//! Trains on the demo's clips, captions those it has not seen, and scores the captions.
//!
//! `cargo run --release --example captions -- RUN`

use std::path::PathBuf;

use capsprout::{Config, Device, Event, FeatureStore, Inputs, Model, Route, ScoreOptions};

fn main() -> capsprout::Result<()> {
    let run = PathBuf::from(std::env::args_os().nth(1).unwrap_or("example-run".into()));
    let mut config = Config::load("demo")?;
    config.set("refine.iterations", "3")?;

    // The demo brings its own inputs. With your data, set `videos`, and see `videos.rs`.
    let inputs = Inputs::default();
    let outcome = capsprout::train(&config, &inputs, &run, Device::Auto, |event| {
        if let Event::Iteration(summary) = event {
            eprintln!("iteration {}: loss {:.3}", summary.iteration, summary.loss);
        }
    })?;
    println!("kept iteration {}", outcome.best_iteration);

    let features = FeatureStore::open(run.join("demo/features"))?;
    let ids = capsprout::read_ids(&run.join("demo/test.ids"))?;
    let mut model = Model::load(&run, Device::Auto)?;
    let captions = model.caption(&features, &ids, |_| {})?;
    for (id, caption) in captions.iter().take(5) {
        println!("{id}: {caption}");
    }

    // The demo has learnt Spanish too. For your run, call `capsprout::transfer` first.
    model.speak("es", Route::Direct, |_| {})?;
    for (id, caption) in model.caption(&features, &ids[..2], |_| {})? {
        println!("{id}: {caption}");
    }

    let references = capsprout::read_captions(&run.join("demo/refs-test.json"))?;
    let scores = capsprout::score(&captions, &references, &ScoreOptions::default())?;
    println!("CIDEr on the generated clips: {:.0}", scores.cider);
    Ok(())
}
