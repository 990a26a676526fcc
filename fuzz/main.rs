//! libFuzzer on the target that `$FUZZ_TARGET` names. `run.sh` builds and starts it.
#![no_main]

use std::sync::LazyLock;

use capsprout::fuzzing::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("there is no such target")
});

libfuzzer_sys::fuzz_target!(
    init: {
        // The library catches the panics of others' parsers. One that escapes still aborts.
        std::panic::set_hook(Box::new(|panic| eprintln!("{panic}")));
        for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
            std::fs::write(format!("corpus/{}/seed-{number}", TARGET.name), seed).unwrap();
        }
    },
    |bytes: &[u8]| (TARGET.run)(bytes)
);
